/*
 * The HTTP protocol without the socket: reads requests, calls the handler and queues its answers. A
 * connection has a session only while something is in progress, so an idle one holds no buffer, and
 * a busy loop keeps reusing one that is in the cache.
 */
#pragma once

#include "daemon/http/answer.h"
#include "daemon/http/buffer_pool.h"
#include "daemon/http/coding.h"

/* The part that a handler reaches, and that a worker owns during its step. */
struct http_exchange {
    struct request_reader reader;
    struct answer_writer writer;
    struct http_task *task;
    int socket;  /* set by the connection, which keeps it open during a step */
    bool broken; /* an error came after a stream's head */

    bool offers_compression;
    enum content_coding coding;   /* that the client prefers, if it is on offer */
    struct body_encoder *encoder; /* or NULL: the body is as the handler wrote it */
    struct http_task compression; /* follows the handler's task for an answer that is no stream */
};

/* Runs a step of the task in its place, and compresses what a stream has added. */
enum http_step exchange_run_step(struct http_exchange *exchange);

/* Once the handler has responded: whether `compression` should run before the answer is sent. */
bool exchange_plan_compression(struct http_exchange *exchange);

void exchange_reset_coding(struct http_exchange *exchange);

enum connection_ending {
    ENDING_NONE,
    ENDING_CLOSE,  /* the client has asked for it and sent nothing more */
    ENDING_LINGER, /* the client may still be sending */
    ENDING_RESET,  /* a close would pass for the end of the answer */
};

struct http_session {
    struct http_exchange exchange;
    struct buffer_pool *buffers;
    uint64_t charged;
    struct buffer collected; /* a stream that must be sent in one piece; see collect_piece */

    /* Set by the connection. */
    bool over_tcp;
    bool over_tls;
    unsigned loop;
    bool closes_early; /* as soon as the requests that have come are answered */

    /* Read by the connection. */
    bool needs_input;
    bool close_delimited;          /* the answer being sent ends where the connection does */
    enum connection_ending ending; /* what follows once everything is sent */
};

/* With nothing left to send: runs a step of a task that is on the loop, or answers requests. */
void session_advance(struct http_session *session);

/* Acts on the result of a step of the handler's task. */
void session_after_step(struct http_session *session, enum http_step step);

void session_mark_sent(struct http_session *session, size_t size);

/* Charges the bytes that it holds between turns to limits.buffered. */
bool session_charge(struct http_session *session, struct error *err);

/* With nothing left to send: ends the request in progress with this error. */
void session_fail(struct http_session *session, const struct error *err);

/* Drops whatever is in progress, and returns the session to its pool. */
void session_release(struct http_session *session);
