/*
 * A query runs one operation, such as a batch of lookups, on one image. It resolves the columns and
 * turns its input into an answer in steps of bounded size. The daemon and liblookup both answer
 * through it. Several queries may append to one answer in turn.
 */
#pragma once

#include "proto/image/image.h"
#include "proto/image/match/point.h"
#include "proto/limits.h"
#include "proto/query/misses.h"
#include "proto/query/options.h"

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
    columns_operation;

/* All zeros to begin with. */
struct query {
    /* The caller sets these, and keeps alive what they point to. */
    const struct query_operation *operation;
    struct query_options options;
    struct limits limits;
    struct text name; /* of the table */
    const struct image *image;
    struct column_types *types; /* the image's, once they are known; may be NULL */
    struct miss_sample *missed;
    int64_t opened_ns;
    struct text input;
    struct buffer *out; /* the answer is appended here */
    struct error *err;  /* filled by whichever function fails */

    /* Known after query_start. */
    struct projection projection; /* what a lookup answers with */
    struct point at;              /* for keys that bring no point of their own, if `has_at` */
    bool has_at;
    const char *media_type;
    bool streams; /* the answer has no size limit, so the caller empties `out` after each step */

    /* For the operation. */
    void *state;           /* `state_size` bytes, zeros at first */
    struct buffer scratch; /* for image_ops */
    struct buffer text;    /* a key or a cell on its way to `out` */
    uint64_t keys;         /* these three go to the table's metrics */
    uint64_t misses;
    uint64_t unreadable_keys; /* among those misses */
    struct miss_picker picker;

    struct buffer state_storage;
    struct buffer projection_storage;

    /* Only in the daemon, where query_open and query_plan also set most of the above. */
    const struct grant *grant; /* the caller's; a table that it does not cover is not found */
    struct table *table;
    struct version *version;
    enum query_cost cost;
    bool held;
    bool begun;
};

/* Resolves the columns, and begins the operation. Call query_finish even if this fails. */
bool query_start(struct query *query);
enum query_step query_step(struct query *query, struct step_budget budget);

/* Take the counts before. The query can then be started again, and keeps its buffers. */
void query_finish(struct query *query);
void query_free(struct query *query);

static inline bool query_is_counted(const struct query *query)
{
    return !(query->options.turned_off & TAKES(OPTION_COUNTED));
}

/* The input without a byte order mark. */
static inline struct text query_input(const struct query *query)
{
    return query->input.data ? text_without_bom(query->input) : TEXT("");
}

/* Counts a key that was not found, and now and then adds it to the table's sample of those. */
static inline void query_count_miss(struct query *query, const struct text *key)
{
    if (query->misses++ >= query->picker.next)
        misses_offer(query->missed, &query->picker, query->misses - 1, *key, query->opened_ns);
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
