/*
 * One request and its answer, as a handler sees them.
 *
 * A handler runs on an event loop and either answers at once or leaves a task. Answers on one
 * connection go out in the order of their requests. For HEAD the body is dropped on the way out,
 * and a stream ends after its head.
 */
#pragma once

#include "proto/buffer.h"

enum http_verb { VERB_GET, VERB_HEAD, VERB_POST, VERB_PUT, VERB_DELETE, VERB_OTHER };

/* All text is as it came, not decoded, and lasts until the answer ends. Absent: `data` is NULL. */
struct http_request {
    enum http_verb verb;
    struct text path;
    struct text query;
    struct text host;
    struct text authorization;
    struct text accept_encoding;
    struct text if_none_match;
    struct text if_match;
    struct text body;
    bool over_tcp;
    bool over_tls;
    unsigned loop;
};

struct http_exchange;
struct lane;

const struct http_request *http_request(const struct http_exchange *exchange);

/* Whether the client has closed its side. It takes a system call, so it is for long tasks. */
bool http_client_has_left(const struct http_exchange *exchange);

/* The answer's body, empty at first. If it has failed when the answer is due, the client gets
 * 503, or a stream is cut. */
struct buffer *http_body(struct http_exchange *exchange);

/* Before the answer starts. `value` is never users' text. */
void http_add_header(struct http_exchange *exchange, const char *name, struct text value);

/* For a client that accepts it, streams and very large answers are compressed. This includes the
 * answer even if it turns out small. True if the client accepts it. */
bool http_offer_compression(struct http_exchange *exchange);

/* Sends the body as the whole answer. `content_type` is a literal. */
void http_respond(struct http_exchange *exchange, int status, const char *content_type);

/* Replaces the body by the JSON error and answers with its status, keeping the added headers.
 * A 503 gets Retry-After. */
void http_respond_error(struct http_exchange *exchange, const struct error *err);

/* From a task: answers 200, and from now on the body is sent and emptied after each step. The
 * next step waits until the client has taken it. */
void http_start_stream(struct http_exchange *exchange, const char *content_type);

enum http_step {
    STEP_AGAIN,
    STEP_DONE,  /* it has responded, or its stream is complete */
    STEP_ABORT, /* cut the connection, so that the client cannot take a part for the whole */
};

enum http_place {
    PLACE_LOOP,       /* short steps; other connections are served between them */
    PLACE_WORKER,     /* may block: each gets a thread, up to a few hundred at a time */
    PLACE_BACKGROUND, /* a worker that gives way to the event loops, for heavy computing */
};

/*
 * Work that goes on after the handler has returned, with the body and headers so far. Steps never
 * overlap, and may call all of the above wherever they run. After each, the body counts against
 * limits.buffered; past that the client is refused and the task ends.
 */
struct http_task {
    enum http_step (*step)(struct http_task *task, struct http_exchange *exchange);
    /* Optional. Runs once, on the loop, after the last step or when the client has gone. */
    void (*release)(struct http_task *task);
    enum http_place place; /* of the next step; a step may change it */
    /* NULL, or a lane for each kind of worker, in the order above. The tasks that share these never
     * take more than half of the workers, so they cannot hold up the others. */
    struct lane *lanes;
};

void http_continue(struct http_exchange *exchange, struct http_task *task);

struct http_handler {
    /* Sees the head of a request that has a body, before that is read. False if it has refused
     * the request by responding; then `handle` is not called. */
    bool (*admit)(void *context, struct http_exchange *exchange);
    void (*handle)(void *context, struct http_exchange *exchange);
    void *context;
};
