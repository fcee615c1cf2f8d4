/* The bytes of a connection give the same requests whole as in pieces. */
#include "daemon/http/coding.h"
#include "daemon/http/request.h"
#include "tests/fuzz/fuzz.h"

/* False once a request is refused. */
static bool take_requests(struct request_reader *reader, struct buffer *out)
{
    struct error err;
    while (request_has_begun(reader)) {
        enum request_state state = request_read(reader, &err);
        if (state == REQUEST_PARTIAL || state == REQUEST_REFUSED)
            return state == REQUEST_PARTIAL;
        if (state == REQUEST_HEAD)
            continue;
        const struct http_request *request = &reader->request;
        const struct text parts[] = {request->path, request->query, request->host,
                                     request->authorization, request->body};
        for (size_t i = 0; i < COUNT_OF(parts); i++) {
            buffer_append_text(out, parts[i]);
            buffer_append_byte(out, '\n');
        }
        buffer_append_string(out, coding_names[coding_choose(request->accept_encoding)]);
        request_finish(reader);
    }
    return true;
}

static void converse(struct text bytes, size_t piece, struct buffer *out)
{
    static const struct server_shared shared = {.limits = {.head = 8192, .body = 1024}};
    struct request_reader reader = {.shared = &shared};
    for (size_t at = 0, size; at < bytes.size; at += size) {
        char *room = request_make_room(&reader, &size);
        size = size < piece ? size : piece;
        size = size < bytes.size - at ? size : bytes.size - at;
        memcpy(room, bytes.data + at, size);
        reader.input.size += size;
        if (!take_requests(&reader, out))
            break;
    }
    buffer_free(&reader.input);
}

void fuzz(struct text input)
{
    REQUIRE(coding_choose(input) < CODING_COUNT);
    size_t piece = 1 + fuzz_take_byte(&input) % 32;
    struct buffer whole = {0};
    struct buffer in_pieces = {0};
    converse(input, SIZE_MAX, &whole);
    converse(input, piece, &in_pieces);
    REQUIRE(text_equal(buffer_text(&whole), buffer_text(&in_pieces)));
    buffer_free(&whole);
    buffer_free(&in_pieces);
}
