/* The functions that handlers call. They only describe the answer, so they are safe on a worker.
 * The loop frames it afterwards. */
#include "daemon/http/session.h"

#include <poll.h>

#include "proto/json_write.h"

/* Clients ask for compression by default, and in a fast network it would only slow their batches.
 */
enum { LEAST_OFFERED_BYTES = 1 << 10, ALWAYS_OFFERED_BYTES = 1 << 20 };

const struct http_request *http_request(const struct http_exchange *exchange)
{
    return &exchange->reader.request;
}

bool http_client_has_left(const struct http_exchange *exchange)
{
    return poll(&(struct pollfd){.fd = exchange->socket, .events = POLLRDHUP}, 1, 0) > 0;
}

struct buffer *http_body(struct http_exchange *exchange)
{
    return &exchange->writer.body;
}

void http_add_header(struct http_exchange *exchange, const char *name, struct text value)
{
    struct buffer *headers = &exchange->writer.headers;
    buffer_append_string(headers, name);
    buffer_append_text(headers, TEXT(": "));
    buffer_append_text(headers, value);
    buffer_append_text(headers, TEXT("\r\n"));
}

bool http_offer_compression(struct http_exchange *exchange)
{
    if (!exchange->offers_compression) {
        exchange->offers_compression = true;
        exchange->coding = coding_choose(exchange->reader.request.accept_encoding);
        http_add_header(exchange, "Vary", TEXT("Accept-Encoding"));
    }
    return exchange->coding != CODING_IDENTITY;
}

/* Where memory is short, the answer is sent as it is. */
static void begin_compression(struct http_exchange *exchange)
{
    enum { ENCODER_BYTES = 1 << 20 };
    const struct server_shared *shared = exchange->reader.shared;
    bool has_room = shared->buffered + ENCODER_BYTES <= shared->limits.buffered / 2;
    if (http_offer_compression(exchange) && has_room &&
        (exchange->encoder = encoder_create(exchange->coding)))
        http_add_header(exchange, "Content-Encoding", text_of(coding_names[exchange->coding]));
}

static enum http_step compress_whole(struct http_task *task, struct http_exchange *exchange)
{
    (void)task;
    begin_compression(exchange);
    if (exchange->encoder)
        encoder_run(exchange->encoder, &exchange->writer.body, true);
    return STEP_DONE;
}

bool exchange_plan_compression(struct http_exchange *exchange)
{
    const struct answer_writer *writer = &exchange->writer;
    size_t least = exchange->offers_compression ? LEAST_OFFERED_BYTES : ALWAYS_OFFERED_BYTES;
    if (writer->body.size < least || writer->reply.status != 200 || writer->reply.streams ||
        exchange->task == &exchange->compression || !http_offer_compression(exchange))
        return false;
    exchange->compression = (struct http_task){.step = compress_whole, .place = PLACE_WORKER};
    return true;
}

enum http_step exchange_run_step(struct http_exchange *exchange)
{
    enum http_step step = exchange->task->step(exchange->task, exchange);
    if (exchange->encoder && exchange->writer.reply.streams && step != STEP_ABORT)
        encoder_run(exchange->encoder, &exchange->writer.body, step == STEP_DONE);
    return step;
}

void exchange_reset_coding(struct http_exchange *exchange)
{
    if (!exchange->offers_compression)
        return;
    encoder_free(exchange->encoder);
    exchange->encoder = NULL;
    exchange->offers_compression = false;
}

void http_respond(struct http_exchange *exchange, int status, const char *content_type)
{
    struct http_reply *reply = &exchange->writer.reply;
    if (reply->head_is_out)
        exchange->broken = true;
    else
        *reply = (struct http_reply){.status = status, .content_type = content_type};
}

void http_respond_error(struct http_exchange *exchange, const struct error *err)
{
    buffer_clear(&exchange->writer.body);
    json_write_error(&exchange->writer.body, err);
    http_respond(exchange, error_http_status(err->code), "application/json");
}

void http_start_stream(struct http_exchange *exchange, const char *content_type)
{
    http_respond(exchange, 200, content_type);
    exchange->writer.reply.streams = true;
    begin_compression(exchange);
}

void http_continue(struct http_exchange *exchange, struct http_task *task)
{
    exchange->task = task;
}
