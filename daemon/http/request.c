/*
 * A request lies in one piece in the buffer that it was read into, and its texts point there:
 *
 *   input:  | answered already | head | body | next requests |
 *                              ^ start
 *
 * llhttp checks the head as it arrives. If that took several reads, or the buffer has grown since,
 * the head is parsed once more, so that no text is split or stale. A body with a length needs no
 * parser and no copy. Chunks are moved together in place.
 */
#include "daemon/http/request.h"

#include <inttypes.h>

#include "daemon/http/parser.h"

enum {
    LEAST_ROOM = 48 << 10,
    /* A large body lands on fresh pages, whose faults cost several times as much as the copy. */
    WARM_BYTES = 256 << 10,
    COLD_READ_BYTES = 16 << 10,
};

static size_t arrived(const struct request_reader *reader)
{
    return reader->input.size - reader->start;
}

/* Parses up to `end`. HPE_PAUSED means that the head or the message has ended. */
static llhttp_errno_t parse(struct request_reader *reader, size_t end)
{
    const char *first = request_first_byte(reader);
    size_t *parsed = &reader->progress.parsed;
    llhttp_errno_t result = llhttp_execute(&reader->parser, first + *parsed, end - *parsed);
    *parsed = result == HPE_OK ? end : (size_t)(llhttp_get_error_pos(&reader->parser) - first);
    return result;
}

#define REFUSE(err, ...) (error_format(err, __VA_ARGS__), REQUEST_REFUSED)

static enum request_state refuse_large_body(const struct request_reader *reader, struct error *err)
{
    return REFUSE(err, ERROR_TOO_LARGE,
                  "the body is larger than limits.body (%" PRIu64 " bytes): send it in smaller "
                  "batches, or raise the limit",
                  (uint64_t)reader->shared->limits.body);
}

static void parse_head_again(struct request_reader *reader)
{
    parser_restart(reader);
    llhttp_execute(&reader->parser, request_first_byte(reader), reader->progress.head_size);
    reader->progress.may_have_moved = false;
}

static enum request_state read_head(struct request_reader *reader, struct error *err)
{
    struct request_progress *progress = &reader->progress;
    uint64_t limit = reader->shared->limits.head;
    bool in_pieces = progress->parsed > 0;
    if (!in_pieces)
        parser_restart(reader);
    llhttp_errno_t result = HPE_OK;
    if (progress->parsed < limit)
        result = parse(reader, arrived(reader) < limit ? arrived(reader) : limit);
    if (result == HPE_OK && progress->parsed < limit)
        return REQUEST_PARTIAL;
    if (result == HPE_OK)
        return REFUSE(err, ERROR_HEAD_TOO_LARGE,
                      "the URL and headers are larger than limits.head (%" PRIu64 " bytes)", limit);
    if (result != HPE_PAUSED) {
        parser_explain_malformed_head(reader, err);
        return REQUEST_REFUSED;
    }

    progress->head_size = progress->parsed;
    if (in_pieces)
        parse_head_again(reader);
    const char *fault = parser_check_head(reader);
    if (fault)
        return REFUSE(err, ERROR_BAD_REQUEST, "%s", fault);
    parser_interpret_head(reader);
    progress->may_have_moved = false;
    progress->chunked = reader->parser.flags & F_CHUNKED;
    progress->body_size = progress->chunked ? 0 : reader->parser.content_length;
    llhttp_resume(&reader->parser);
    if (!progress->chunked && !progress->body_size)
        return REQUEST_WHOLE;
    if (parser_body_is_encoded(reader))
        return REFUSE(err, ERROR_UNSUPPORTED_ENCODING,
                      "the body has Content-Encoding %s, which is not decoded here: send it "
                      "uncompressed",
                      QUOTED(reader->content_encoding));
    return REQUEST_HEAD;
}

static enum request_state read_chunks(struct request_reader *reader, struct error *err)
{
    struct request_progress *progress = &reader->progress;
    size_t parsed_before = progress->parsed;
    uint64_t size_before = progress->body_size;
    llhttp_errno_t result = parse(reader, arrived(reader));
    /* Trailers have passed through the header callbacks. */
    progress->may_have_moved = true;
    if (result != HPE_OK && result != HPE_PAUSED)
        return REFUSE(err, ERROR_BAD_REQUEST, "malformed chunked body: %s",
                      llhttp_get_error_reason(&reader->parser));

    uint64_t limit = reader->shared->limits.body;
    uint64_t announced = result == HPE_OK ? reader->parser.content_length : 0;
    if (progress->body_size > limit || announced > limit - progress->body_size)
        return refuse_large_body(reader, err);
    if (result == HPE_PAUSED)
        return REQUEST_WHOLE;

    bool grew = progress->body_size > size_before;
    progress->framing = grew ? 0 : progress->framing + progress->parsed - parsed_before;
    if (progress->framing > reader->shared->limits.head)
        return REFUSE(err, ERROR_HEAD_TOO_LARGE,
                      "a chunk's extensions or the trailers are larger than limits.head");
    progress->parsed = progress->head_size + progress->body_size;
    reader->input.size = reader->start + progress->parsed;
    return REQUEST_PARTIAL;
}

static enum request_state read_counted_body(struct request_reader *reader, struct error *err)
{
    struct request_progress *progress = &reader->progress;
    if (progress->body_size > reader->shared->limits.body)
        return refuse_large_body(reader, err);
    if (arrived(reader) - progress->head_size < progress->body_size)
        return REQUEST_PARTIAL;
    progress->parsed = progress->head_size + progress->body_size;
    return REQUEST_WHOLE;
}

enum request_state request_read(struct request_reader *reader, struct error *err)
{
    struct request_progress *progress = &reader->progress;
    if (!progress->head_size)
        return read_head(reader, err);
    enum request_state state =
        progress->chunked ? read_chunks(reader, err) : read_counted_body(reader, err);
    if (state != REQUEST_WHOLE)
        return state;
    if (progress->may_have_moved) {
        parse_head_again(reader);
        parser_interpret_head(reader);
    }
    reader->request.body =
        (struct text){request_first_byte(reader) + progress->head_size, progress->body_size};
    return REQUEST_WHOLE;
}

char *request_make_room(struct request_reader *reader, size_t *size)
{
    struct buffer *input = &reader->input;
    if (reader->start)
        buffer_consume(input, reader->start);
    reader->start = 0;
    reader->progress.may_have_moved = true;
    char *room = buffer_reserve(input, LEAST_ROOM);
    size_t spare = input->capacity - input->size;
    size_t most = input->size < WARM_BYTES ? TURN_BYTES : COLD_READ_BYTES;
    *size = spare < most ? spare : most;
    return room;
}

bool request_has_begun(struct request_reader *reader)
{
    while (arrived(reader) &&
           (*request_first_byte(reader) == '\r' || *request_first_byte(reader) == '\n'))
        reader->start++;
    return arrived(reader) > 0;
}

void request_finish(struct request_reader *reader)
{
    reader->start += reader->progress.parsed;
    reader->progress = (struct request_progress){0};
    if (!request_has_begun(reader))
        reader->start = reader->input.size = 0;
}
