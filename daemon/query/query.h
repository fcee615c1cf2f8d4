/*
 * A query: one operation, such as a batch of lookups or an export, on one table. It chooses the
 * version, resolves the columns, and turns its input into an answer in steps of bounded size. It
 * knows no transport, and several queries may append to one answer in turn.
 *
 *     query_open, query_plan    on an event loop, between catalog_enter and catalog_leave
 *     query_hold                there too, unless the query is brief and closes before the leave
 *     query_begin, query_step   on a thread that suits `cost`, one thread at a time
 *     query_close               on the event loop again
 *
 * A closed query can be opened again and keeps its buffers, so a lookup allocates nothing.
 */
#pragma once

#include "daemon/catalog/catalog.h"
#include "daemon/query/options.h"

#define JSON_TYPE "application/json"
#define JSON_LINES_TYPE "application/x-ndjson"

enum query_step { QUERY_AGAIN, QUERY_DONE, QUERY_FAILED };

enum query_cost {
    COST_BRIEF,     /* fit for an event loop */
    COST_MAY_BLOCK, /* may wait for a lock or the disk */
    COST_HEAVY,     /* may block, and computes for so long that it should yield to lookups */
};

/* A step ends after this many keys or rows, or once the answer has reached this size. */
struct step_budget {
    size_t work;
    size_t size;
};

struct query;

struct query_operation {
    unsigned options; /* those it takes: TAKES(...) */
    enum query_cost cost;
    bool own_projection; /* it resolves `column` and `columns` itself */
    size_t state_size;
    enum query_step (*step)(struct query *query, struct step_budget budget);

    /* Optional. `may_block` is for an operation that is brief only with some options. `release`
     * frees what the state owns, also after `begin` has failed. */
    bool (*may_block)(const struct query *query);
    bool (*begin)(struct query *query);
    void (*release)(struct query *query);
};

/* Each of these says in its own file what input it takes. */
extern const struct query_operation lookup_operation, batch_operation, reverse_operation,
    export_operation, fetch_operation, diff_operation, key_history_operation, segments_operation,
    report_operation, audience_operation;

/* All zeros to begin with. */
struct query {
    /* The caller sets these, and keeps alive what they point to. */
    struct query_options options;
    const struct grant *grant; /* a table that it does not cover is not found */
    struct text input;
    struct buffer *out; /* the answer is appended here */
    struct error *err;  /* filled by whichever function fails */

    /* Set by query_open and query_plan. */
    struct text name;
    struct table *table;
    struct limits limits;
    const struct query_operation *operation;
    enum query_cost cost;

    /* Known after query_begin. */
    struct version *version;
    const struct image *image;    /* the version's */
    struct projection projection; /* what a lookup answers with */
    const char *media_type;
    bool streams; /* the answer has no size limit, so the caller empties `out` after each step */

    /* For the operation. */
    void *state;           /* `state_size` bytes, zeros at first */
    struct buffer scratch; /* for image_ops */
    struct buffer text;    /* a key or a cell on its way to `out` */
    uint64_t keys;         /* these two go to the table's metrics */
    uint64_t misses;
    struct miss_picker picker;

    struct buffer state_storage;
    struct buffer projection_storage;
    int64_t opened_ns;
    bool held;
    bool begun;
};

/* Finds the table. Call query_close afterwards even if this fails. */
bool query_open(struct query *query, const struct catalog *catalog, struct text name);

/* Takes the serving version if the options ask for no other, and works out the cost. */
bool query_plan(struct query *query, const struct query_operation *operation);

/* Takes references, so that the table and the version outlast catalog_leave. */
void query_hold(struct query *query);

/* Opens an older version if one is asked for. `version` may be set even if this fails. */
bool query_begin(struct query *query);
enum query_step query_step(struct query *query, struct step_budget budget);

/* Adds the query to the table's metrics, in the counters of event loop `loop`. */
void query_close(struct query *query, unsigned loop);
void query_free(struct query *query);

/* For an export that has begun: bytes that differ whenever its columns or their order do. */
struct text export_layout(const struct query *query);

/* The upper bounds of all latency buckets but the last, in nanoseconds. */
extern const uint64_t query_latency_bounds[LATENCY_BUCKETS - 1];

/* The input without a byte order mark. */
static inline struct text query_input(const struct query *query)
{
    return query->input.data ? text_without_bom(query->input) : TEXT("");
}

/* Counts a key that was not found, and now and then adds it to the table's sample of those. */
static inline void query_count_miss(struct query *query, const struct text *key)
{
    if (query->misses++ >= query->picker.next)
        misses_offer(table_misses(query->table), &query->picker, query->misses - 1, *key,
                     query->opened_ns);
}

/* Whether an allocation has failed, which makes the answer void. */
static inline bool query_lacks_memory(const struct query *query)
{
    return query->scratch.failed || query->text.failed || query->out->failed;
}

static inline bool budget_allows(struct step_budget budget, size_t work, const struct buffer *out)
{
    return work < budget.work && out->size < budget.size && !out->failed;
}

#define query_fail(query, code, ...) (error_format((query)->err, code, __VA_ARGS__), QUERY_FAILED)
#define query_no_memory(query) query_fail(query, ERROR_OUT_OF_MEMORY, "out of memory")
