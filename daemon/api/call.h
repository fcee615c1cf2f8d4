/*
 * A call: one HTTP request on its way through a route.
 *
 * A route's work is an action: a step that is repeated until it is done. Before the first step the
 * call has parsed the options and, as the action needs, found the table and begun the query.
 *
 * Each event loop reuses one call, buffers and all, for every request that ends in its first step.
 * Such a request allocates nothing and takes no reference. Any other becomes an HTTP task, whose
 * steps run one at a time on the loop or on a worker.
 */
#pragma once

#include "daemon/http/exchange.h"
#include "daemon/query/several.h"
#include "daemon/share/share.h"

enum call_step {
    CALL_AGAIN,
    CALL_DONE,
    CALL_FAILED, /* `err` is the answer; a stream that has started is cut */
};

struct call;

struct action {
    enum call_step (*step)(struct call *call);
    /* If there is one, it implies the table, adds its options and decides the place. */
    const struct query_operation *operation;
    bool needs_table;
    unsigned options; /* TAKES(...) */
    enum http_place place;
};

/* What a route's path pattern matched. Absent: `data` is NULL. */
struct path_parts {
    struct text table;
    struct text rest;
};

struct call {
    struct http_task task;
    const struct action *action;
    struct catalog *catalog;
    struct share *share;
    struct settings *settings; /* as they were when it began; the grant is one of theirs */
    struct http_exchange *exchange;
    const struct http_request *request;
    struct buffer *out;     /* the answer's body */
    struct path_parts path; /* decoded */
    struct query query;     /* has the options, grant, body and table, also with no operation */
    struct several several; /* for a lookup in several tables */
    struct error err;
    bool streaming; /* the answer's head has been sent */

    unsigned loop;

    /* Private to call.c. */
    struct call **spare;
    struct buffer decoded; /* the path's parts and the options' values */
};

#define call_fail(call, code, ...) (error_format(&(call)->err, code, __VA_ARGS__), CALL_FAILED)
#define call_no_memory(call) call_fail(call, ERROR_OVERLOADED, "out of memory")

/* Answers with `out` as the whole body. */
enum call_step call_respond(struct call *call, int status, const char *content_type);

/* A body up to this size takes so little time that an event loop may deal with it at once. */
enum { ORDINARY_BODY = 64 << 10 };

/* How much the next step may do. */
struct step_budget call_budget(const struct call *call);

/* Runs one step of the action's operation, and sends or streams what it has written. */
enum call_step call_step_query(struct call *call);

void call_add_version_header(struct call *call, const struct version *version);

/* Adds an ETag that stands for both texts. True if the client already has that answer. */
bool call_add_etag(struct call *call, struct text first, struct text second);

/* Whether If-Match names that ETag. */
bool call_etag_matches(const struct call *call, struct text first, struct text second);

/* Logs a change that has been made to the path's table, with the name of the token that made it. */
void call_audit(const struct call *call, const char *format, ...) PRINTF_LIKE(2, 3);

/* On a loop, between catalog_enter and catalog_leave. `spare` is where it keeps its idle call. */
void call_start(struct call **spare, struct catalog *catalog, struct share *share,
                struct http_exchange *exchange, const struct action *action, struct path_parts path,
                const struct grant *grant);

void call_free(struct call *call);
