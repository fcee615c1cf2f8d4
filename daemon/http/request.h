/* Reads requests out of the bytes that a client has sent. Runs on the loop. */
#pragma once

#include <llhttp.h>

#include "daemon/http/shared.h"

enum request_state {
    REQUEST_PARTIAL,
    REQUEST_HEAD, /* once, for a request with a body: the handler can now check its head */
    REQUEST_WHOLE,
    REQUEST_REFUSED,
};

/* How far the current request has been read. Sizes count from its first byte. */
struct request_progress {
    size_t parsed;
    size_t head_size; /* 0 until the head is whole */
    uint64_t body_size;
    size_t framing; /* bytes of chunk extensions and trailers since the last of the body */
    bool chunked;
    bool may_have_moved;
};

/* What the head says about the answer. It is still there after request_finish. */
struct request_terms {
    bool is_http_1_0; /* HTTP/1.0 */
    bool keep_alive;
    bool expects_continue;
};

struct request_reader {
    struct buffer input;
    size_t start; /* of the current request in `input` */
    struct request_progress progress;
    struct request_terms terms;
    struct http_request request;

    const struct server_shared *shared;
    llhttp_t parser;
    struct text target;
    struct text expect;
    struct text transfer_encoding;
    struct text content_encoding;
    struct text *wanted; /* where the value of the header being parsed goes */
    bool repeats_header;
};

static inline char *request_first_byte(const struct request_reader *reader)
{
    return reader->input.data + reader->start;
}

/* Room for the next read: at most TURN_BYTES. Add what came to `input.size`. */
char *request_make_room(struct request_reader *reader, size_t *size);

/* Whether a byte of the next request has come. Skips empty lines before it. */
bool request_has_begun(struct request_reader *reader);

enum request_state request_read(struct request_reader *reader, struct error *err);

/* Moves on from a whole request, whose texts are no longer needed. */
void request_finish(struct request_reader *reader);
