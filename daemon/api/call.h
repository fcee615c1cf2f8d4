/*
 * One request on its way through a route.
 *
 * A route's work is an action: a step that is repeated until it is done. Before the first step the
 * call has checked access, parsed the options and, as the action needs, found the table, chosen
 * the version, added Lookup-Version and resolved the columns. It holds all of that to the end.
 *
 * Each loop reuses one call, buffers and all, for every request that ends in its first step. So
 * such a request allocates nothing and takes no reference.
 */
#pragma once

#include "daemon/api/options.h"
#include "daemon/catalog/catalog.h"
#include "daemon/http/exchange.h"

#define JSON_TYPE "application/json"
#define JSON_LINES_TYPE "application/x-ndjson"

/* About how much a step of a stream writes. */
enum { STREAM_SLICE = 128 << 10 };

enum call_step {
    CALL_AGAIN,
    CALL_DONE,
    CALL_FAILED, /* `err` is the answer; a stream that has started is cut */
};

struct call;

struct action {
    enum { NEEDS_NOTHING, NEEDS_ENTRY, NEEDS_VERSION } needs;
    unsigned options; /* TAKES(...) */
    /* Of the first step. A version that may block turns PLACE_LOOP into PLACE_WORKER. */
    enum http_place place;
    size_t state_size;
    enum call_step (*step)(struct call *call);
    /* Optional: frees what the state owns. Runs on the loop, even if no step has. */
    void (*release)(struct call *call);
};

/* What a route's path pattern matched. Absent: `data` is NULL. */
struct path_parts {
    struct text table;
    struct text rest;
};

struct call {
    struct http_task task; /* a step may change `task.place` for the next */
    const struct action *action;
    struct catalog *catalog;
    struct http_exchange *exchange;
    const struct http_request *request;
    struct buffer *out; /* the answer's body */
    struct limits limits;
    struct path_parts path; /* decoded */
    struct options options;
    void *state; /* `state_size` bytes, zeros at first */

    struct table *table;          /* with NEEDS_ENTRY or NEEDS_VERSION */
    struct version *version;      /* with NEEDS_VERSION, as are the next two */
    const struct image *image;    /* the version's */
    struct projection projection; /* what a lookup answers with */

    /* The action's to use, and to count in for the table's metrics. */
    struct buffer scratch; /* for table_ops; if it fails, so does the call */
    struct buffer text;
    uint64_t keys;
    uint64_t misses;
    struct error err;

    /* The call's own. */
    struct call **spare;
    struct buffer decoded;
    struct buffer columns;
    struct buffer state_store;
    uint64_t began;
    unsigned loop;
    bool holding;
    bool streaming;
};

#define call_fail(call, code, ...) (error_format(&(call)->err, code, __VA_ARGS__), CALL_FAILED)
#define call_no_memory(call) call_fail(call, ERROR_OVERLOADED, "out of memory")

/* Answers with `out` as the whole body. */
enum call_step call_respond(struct call *call, int status, const char *content_type);

/* Sends `out` as the next piece of a 200; later steps run in the background. Not on the loop. */
enum call_step call_stream(struct call *call, const char *content_type, bool last);

void call_add_version_header(struct call *call, const struct version *version);

/* False, with `err` saying that the table has no version. */
bool call_refuse_not_ready(struct call *call);

/* Loop, inside the catalog. `spare` is where this loop keeps its idle call. */
void call_start(struct call **spare, struct catalog *catalog, struct http_exchange *exchange,
                const struct action *action, struct path_parts path);

void call_free(struct call *call);
