#include "daemon/http/answer.h"

enum { LARGEST_COPIED_BODY = 8 << 10 };

#define STATUS_LINES(X)                                                                            \
    X(200, "OK")                                                                                   \
    X(201, "Created")                                                                              \
    X(202, "Accepted")                                                                             \
    X(204, "No Content")                                                                           \
    X(304, "Not Modified")                                                                         \
    X(400, "Bad Request")                                                                          \
    X(401, "Unauthorized")                                                                         \
    X(403, "Forbidden")                                                                            \
    X(404, "Not Found")                                                                            \
    X(405, "Method Not Allowed")                                                                   \
    X(408, "Request Timeout")                                                                      \
    X(409, "Conflict")                                                                             \
    X(410, "Gone")                                                                                 \
    X(412, "Precondition Failed")                                                                  \
    X(413, "Content Too Large")                                                                    \
    X(415, "Unsupported Media Type")                                                               \
    X(422, "Unprocessable Content")                                                                \
    X(431, "Request Header Fields Too Large")                                                      \
    X(500, "Internal Server Error")                                                                \
    X(503, "Service Unavailable")

static void append_status_line(struct buffer *out, int status)
{
    switch (status) {
#define X(code, reason)                                                                            \
    case code:                                                                                     \
        buffer_append_text(out, TEXT("HTTP/1.1 " #code " " reason "\r\n"));                        \
        break;
        STATUS_LINES(X)
#undef X
    default:
        buffer_printf(out, "HTTP/1.1 %d \r\n", status);
    }
}

static void append_date(struct answer_writer *writer)
{
    time_t now = time(NULL);
    struct tm parts;
    if (now != writer->dated_at && gmtime_r(&now, &parts)) {
        strftime(writer->date, sizeof writer->date, "Date: %a, %d %b %Y %T GMT\r\n", &parts);
        writer->dated_at = now;
    }
    buffer_append(&writer->output, writer->date, sizeof writer->date - 1);
}

/* Writes the head, except for the header that frames the body and the closing empty line. */
static void begin_head(struct answer_writer *writer, struct request_terms terms)
{
    struct buffer *out = &writer->output;
    append_status_line(out, writer->reply.status);
    append_date(writer);
    if (writer->reply.content_type) {
        buffer_append_text(out, TEXT("Content-Type: "));
        buffer_append_string(out, writer->reply.content_type);
        buffer_append_text(out, TEXT("\r\n"));
    }
    buffer_append_text(out, buffer_text(&writer->headers));
    if (writer->reply.status == 415)
        buffer_append_text(out, TEXT("Accept-Encoding: identity\r\n"));
    if (writer->reply.status == 503)
        buffer_append_text(out, TEXT("Retry-After: 1\r\n"));
    if (!terms.keep_alive)
        buffer_append_text(out, TEXT("Connection: close\r\n"));
    else if (terms.is_http_1_0)
        buffer_append_text(out, TEXT("Connection: keep-alive\r\n"));
    writer->reply.head_is_out = true;
}

static void queue_body(struct answer_writer *writer, struct text tail)
{
    if (writer->body.size > LARGEST_COPIED_BODY) {
        writer->body_follows = true;
        writer->tail = tail;
        return;
    }
    buffer_append_text(&writer->output, buffer_text(&writer->body));
    buffer_append_text(&writer->output, tail);
    buffer_clear(&writer->body);
}

void answer_queue_continue(struct answer_writer *writer)
{
    buffer_append_text(&writer->output, TEXT("HTTP/1.1 100 Continue\r\n\r\n"));
}

void answer_queue_whole(struct answer_writer *writer, const struct request_reader *asked)
{
    struct buffer *out = &writer->output;
    bool has_body = writer->reply.status != 204 && writer->reply.status != 304;
    begin_head(writer, asked->terms);
    if (has_body) {
        buffer_append_text(out, TEXT("Content-Length: "));
        buffer_append_number(out, writer->body.size);
        buffer_append_text(out, TEXT("\r\n"));
    }
    buffer_append_text(out, TEXT("\r\n"));
    if (!has_body || asked->request.verb == VERB_HEAD)
        buffer_clear(&writer->body);
    queue_body(writer, TEXT(""));
}

void answer_queue_piece(struct answer_writer *writer, const struct request_reader *asked, bool last)
{
    struct buffer *out = &writer->output;
    bool chunked = !asked->terms.is_http_1_0;
    if (!writer->reply.head_is_out) {
        begin_head(writer, asked->terms);
        buffer_append_string(out, chunked ? "Transfer-Encoding: chunked\r\n\r\n" : "\r\n");
    }
    if (asked->request.verb == VERB_HEAD) {
        buffer_clear(&writer->body);
    } else if (!chunked) {
        queue_body(writer, TEXT(""));
    } else if (writer->body.size) {
        buffer_printf(out, "%zx\r\n", writer->body.size);
        queue_body(writer, last ? TEXT("\r\n0\r\n\r\n") : TEXT("\r\n"));
    } else if (last) {
        buffer_append_text(out, TEXT("0\r\n\r\n"));
    }
}

void answer_reset(struct answer_writer *writer)
{
    writer->reply = (struct http_reply){0};
    buffer_clear(&writer->headers);
}

size_t answer_next_slice(const struct answer_writer *writer, struct iovec parts[ANSWER_PARTS])
{
    const struct text waiting[] = {buffer_text(&writer->output), buffer_text(&writer->body),
                                   writer->tail};
    size_t skip = writer->sent;
    size_t room = TURN_BYTES;
    size_t count = 0;
    for (size_t i = 0; i < (writer->body_follows ? ANSWER_PARTS : 1) && room; i++) {
        if (skip >= waiting[i].size) {
            skip -= waiting[i].size;
            continue;
        }
        size_t size = waiting[i].size - skip < room ? waiting[i].size - skip : room;
        parts[count++] = (struct iovec){(char *)waiting[i].data + skip, size};
        room -= size;
        skip = 0;
    }
    return count;
}

void answer_mark_sent(struct answer_writer *writer, size_t size)
{
    writer->sent += size;
    if (answer_unsent(writer))
        return;
    writer->sent = 0;
    buffer_clear(&writer->output);
    if (writer->body_follows)
        buffer_clear(&writer->body);
    writer->body_follows = false;
}
