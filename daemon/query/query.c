#include "daemon/query/query.h"

#include "daemon/runtime/lock.h"
#include "proto/timestamp.h"

const uint64_t query_latency_bounds[LATENCY_BUCKETS - 1] = {
    5000,     25000,     100000,    250000,     1000000,    5000000,
    25000000, 100000000, 250000000, 1000000000, 5000000000,
};

bool query_open(struct query *query, const struct catalog *catalog, struct text name)
{
    INVARIANT(!query->table);
    query->name = name;
    query->limits = catalog_settings(catalog)->limits;
    query->opened_ns = monotonic_ns();
    query->table = grant_covers(query->grant, name) ? catalog_find(catalog, name) : NULL;
    if (!query->table)
        return catalog_refuse_unknown(name, query->err);
    query->missed = table_misses(query->table);
    return true;
}

/* NULL unless a version is asked for by its id. A diff answers from the version that `to` names. */
static const struct text *asked_id(const struct query_options *options)
{
    enum option option = option_given(options, OPTION_TO) ? OPTION_TO : OPTION_VERSION;
    return option_given(options, option) ? &options->values[option] : NULL;
}

bool query_plan(struct query *query, const struct query_operation *operation)
{
    struct version *serving = versions_serving(table_versions(query->table));
    const struct text *id = asked_id(&query->options);
    bool older = option_given(&query->options, OPTION_AS_OF) ||
                 (id && !(serving && text_is(*id, serving->id)));
    if (!older) {
        if (!serving)
            return error_set(query->err, ERROR_TABLE_NOT_READY,
                             "table %s has nothing to serve yet; its status says why",
                             QUOTED(query->name));
        if (id)
            version_note_asked(serving);
        query->version = serving;
        query->image = serving->image;
    }
    /* An older version may have to be read from disk. The cost is only ever raised. */
    query->operation = operation;
    query->cost = operation->cost;
    if (query->cost == COST_BRIEF && (older || image_may_block(serving->image) ||
                                      (operation->may_block && operation->may_block(query))))
        query->cost = COST_MAY_BLOCK;
    return true;
}

void query_hold(struct query *query)
{
    INVARIANT(!query->held);
    query->held = true;
    if (query->table)
        table_hold(query->table);
    if (query->version)
        version_hold(query->version);
}

static bool open_older_version(struct query *query)
{
    const struct text *id = asked_id(&query->options);
    query->version =
        id ? table_version_by_id(query->table, *id, query->err)
           : versions_at(table_versions(query->table), query->options.as_of, query->err);
    if (query->version)
        query->image = query->version->image;
    return query->version != NULL;
}

bool query_begin(struct query *query)
{
    INVARIANT(!query->begun && (query->held || query->cost == COST_BRIEF));
    query->begun = true;
    if (!query->image && !open_older_version(query))
        return false;
    query->types = query->version ? &query->version->types : NULL;
    return query_start(query);
}

/* Only its own event loop writes to a counter, so a load and a store do without a bus lock. */
static void counter_add(atomic_uint_fast64_t *counter, uint64_t amount)
{
    uint64_t before = atomic_load_explicit(counter, memory_order_relaxed);
    atomic_store_explicit(counter, before + amount, memory_order_relaxed);
}

static void count_traffic(const struct query *query, struct traffic *traffic)
{
    uint64_t nanoseconds = (uint64_t)(monotonic_ns() - query->opened_ns);
    size_t bucket = 0;
    while (bucket < COUNT_OF(query_latency_bounds) && nanoseconds > query_latency_bounds[bucket])
        bucket++;
    counter_add(&traffic->keys, query->keys);
    counter_add(&traffic->misses, query->misses);
    counter_add(&traffic->unreadable_keys, query->unreadable_keys);
    counter_add(&traffic->nanoseconds, nanoseconds);
    counter_add(&traffic->requests[bucket], 1);
}

void query_close(struct query *query, unsigned loop)
{
    if (query->keys && query_is_counted(query))
        count_traffic(query, table_traffic(query->table, loop));
    query_finish(query);
    if (query->held && query->version)
        version_release(query->version);
    if (query->held && query->table)
        table_release(query->table);

    query->table = NULL;
    query->version = NULL;
    query->image = NULL;
    query->held = query->begun = false;
}
