/* Frames answers as HTTP, and holds their bytes until they are sent. Runs on the loop. */
#pragma once

#include <sys/uio.h>
#include <time.h>

#include "daemon/http/request.h"

/* One answer as its handler has described it. */
struct http_reply {
    int status; /* 0 until it has responded or started a stream */
    const char *content_type;
    bool streams;
    bool head_is_out;
};

/*
 * The unsent bytes are `output`, then perhaps `body` and `tail`. A small body is copied into
 * `output`, so that many answers leave in one write. A large one is sent from its own buffer.
 */
struct answer_writer {
    struct http_reply reply;
    struct buffer headers;
    struct buffer body;

    struct buffer output;
    bool body_follows;
    struct text tail;
    size_t sent;

    time_t dated_at;
    char date[sizeof "Date: Thu, 01 Jan 1970 00:00:00 GMT\r\n"];
};

enum { ANSWER_PARTS = 3 };

void answer_queue_continue(struct answer_writer *writer);

/* Queues the head and, unless the request was HEAD, the body. */
void answer_queue_whole(struct answer_writer *writer, const struct request_reader *asked);

/* Queues a stream's head if that is not out yet, and the body as its next piece. */
void answer_queue_piece(struct answer_writer *writer, const struct request_reader *asked,
                        bool last);

/* Forgets the reply and its headers, for the next request. */
void answer_reset(struct answer_writer *writer);

static inline size_t answer_unsent(const struct answer_writer *writer)
{
    size_t rest = writer->body_follows ? writer->body.size + writer->tail.size : 0;
    return writer->output.size + rest - writer->sent;
}

/* The next bytes to send, at most TURN_BYTES. Returns the number of parts. */
size_t answer_next_slice(const struct answer_writer *writer, struct iovec parts[ANSWER_PARTS]);
void answer_mark_sent(struct answer_writer *writer, size_t size);
