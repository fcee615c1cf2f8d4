/*
 * A statement is known by its start time, which the functions and queries nested in it share.
 * A cursor outlives that, since each FETCH has a start time of its own; so every portal also holds
 * on to the statement under which it first looked something up.
 */
#include "client/engines/postgresql/statement.h"

#include "access/xact.h"
#include "common/hashfn.h"
#include "lib/ilist.h"
#include "miscadmin.h"
#include "tcop/pquery.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

struct pinned_table {
    text *name;
    struct lookup_query query;
};

struct statement {
    MemoryContext memory;
    int holders;
    TimestampTz started_at;
    List *tables;
    MemoryContext cache_memory;
    HTAB *cache;
};

struct cache_key {
    const struct pinned_table *table;
    const text *key;
};

struct cached_answer {
    struct cache_key key;
    struct sql_answer answer;
};

/* A portal's reference to its statement, allocated in the portal's memory context. */
struct portal_hold {
    dlist_node node;
    MemoryContextCallback on_drop;
    Portal portal;
    bool outermost;
    struct statement *statement;
};

static struct statement *latest;
static dlist_head holds = DLIST_STATIC_INIT(holds);

static void release(struct statement *statement)
{
    if (statement && --statement->holders == 0)
        MemoryContextDelete(statement->memory);
}

static void forget_latest(void)
{
    release(latest);
    latest = NULL;
}

static void on_portal_dropped(void *context)
{
    struct portal_hold *hold = context;
    /* Statements sent in one message share a start time, but not a portal. */
    if (hold->outermost && hold->statement == latest)
        forget_latest();
    dlist_delete(&hold->node);
    release(hold->statement);
}

static struct statement *latest_statement(void)
{
    if (latest && latest->started_at == GetCurrentStatementStartTimestamp())
        return latest;
    forget_latest();
    MemoryContext memory = AllocSetContextCreate(TopMemoryContext, "lookupd", ALLOCSET_SMALL_SIZES);
    struct statement *statement = MemoryContextAlloc(memory, sizeof *statement);
    *statement = (struct statement){
        .memory = memory,
        .holders = 1,
        .started_at = GetCurrentStatementStartTimestamp(),
        .cache_memory = AllocSetContextCreate(memory, "lookupd cache", ALLOCSET_SMALL_SIZES),
    };
    return latest = statement;
}

static struct statement *running_statement(void)
{
    dlist_iter at;
    dlist_foreach(at, &holds)
    {
        struct portal_hold *hold = dlist_container(struct portal_hold, node, at.cur);
        if (hold->portal == ActivePortal)
            return hold->statement;
    }
    struct statement *statement = latest_statement();
    if (!ActivePortal) /* the planner is estimating */
        return statement;

    struct portal_hold *hold = MemoryContextAlloc(ActivePortal->portalContext, sizeof *hold);
    *hold = (struct portal_hold){.on_drop = {.func = on_portal_dropped, .arg = hold},
                                 .portal = ActivePortal,
                                 .outermost = ActivePortal->name[0] == '\0',
                                 .statement = statement};
    statement->holders++;
    dlist_push_head(&holds, &hold->node);
    MemoryContextRegisterResetCallback(ActivePortal->portalContext, &hold->on_drop);
    return statement;
}

static bool same_text(const text *a, const text *b)
{
    return VARSIZE_ANY_EXHDR(a) == VARSIZE_ANY_EXHDR(b) &&
           memcmp(VARDATA_ANY(a), VARDATA_ANY(b), VARSIZE_ANY_EXHDR(a)) == 0;
}

static text *copy_text(MemoryContext memory, const text *value)
{
    return value ? memcpy(MemoryContextAlloc(memory, VARSIZE_ANY(value)), value, VARSIZE_ANY(value))
                 : NULL;
}

static struct pinned_table *pin_table(struct statement *statement, const text *name)
{
    for (int i = 0; i < list_length(statement->tables); i++) {
        struct pinned_table *table = list_nth(statement->tables, i);
        if (same_text(table->name, name))
            return table;
    }
    struct lookup_query query = {.table = session_to_utf8(name).data};
    session_check(lookup_pin(session_client(), &query));

    MemoryContext outer = MemoryContextSwitchTo(statement->memory);
    struct pinned_table *table = palloc(sizeof *table);
    query.table = pstrdup(query.table);
    *table = (struct pinned_table){copy_text(statement->memory, name), query};
    statement->tables = lappend(statement->tables, table);
    MemoryContextSwitchTo(outer);
    return table;
}

const struct lookup_query *statement_query(const text *table)
{
    return &pin_table(running_statement(), table)->query;
}

static uint32 hash_key(const void *pointer, Size size)
{
    (void)size;
    const text *key = ((const struct cache_key *)pointer)->key;
    return hash_bytes((const unsigned char *)VARDATA_ANY(key), (int)VARSIZE_ANY_EXHDR(key));
}

static int compare_keys(const void *left, const void *right, Size size)
{
    (void)size;
    const struct cache_key *a = left, *b = right;
    return a->table != b->table || !same_text(a->key, b->key);
}

/* Empties the cache once it is larger than a hash join may be. */
static void prepare_cache(struct statement *statement)
{
    if (statement->cache &&
        MemoryContextMemAllocated(statement->cache_memory, true) < get_hash_memory_limit())
        return;
    statement->cache = NULL;
    MemoryContextReset(statement->cache_memory);
    HASHCTL control = {.keysize = sizeof(struct cache_key),
                       .entrysize = sizeof(struct cached_answer),
                       .hash = hash_key,
                       .match = compare_keys,
                       .hcxt = statement->cache_memory};
    statement->cache = hash_create("lookupd answers", 64, &control,
                                   HASH_ELEM | HASH_FUNCTION | HASH_COMPARE | HASH_CONTEXT);
}

static void remember(struct statement *statement, struct cache_key key, struct sql_answer answer)
{
    key.key = copy_text(statement->cache_memory, key.key);
    answer.value = copy_text(statement->cache_memory, answer.value);
    struct cached_answer *entry = hash_search(statement->cache, &key, HASH_ENTER, NULL);
    entry->answer = answer;
}

/* Asks for the keys at the `count` places in `wanted`. */
static void ask(struct statement *statement, const struct pinned_table *table, text *const *keys,
                const int *wanted, int count, struct sql_answer *answers)
{
    struct lookup_text *asked = palloc(count * sizeof *asked);
    struct lookup_value *values = palloc(count * sizeof *values);
    for (int i = 0; i < count; i++)
        asked[i] = session_to_utf8(keys[wanted[i]]);
    session_check(lookup_batch(session_client(), &table->query, asked, (size_t)count, values));
    for (int i = 0; i < count; i++) {
        struct sql_answer *answer = &answers[wanted[i]];
        answer->found = values[i].found;
        answer->value = values[i].text.data ? session_from_utf8(values[i].text) : NULL;
        remember(statement, (struct cache_key){table, keys[wanted[i]]}, *answer);
    }
}

void statement_lookup(const text *table_name, text *const *keys, int count,
                      struct sql_answer *answers)
{
    struct statement *statement = running_statement();
    const struct pinned_table *table = pin_table(statement, table_name);
    prepare_cache(statement);

    int *wanted = palloc(count * sizeof *wanted), wanted_count = 0;
    for (int i = 0; i < count; i++) {
        answers[i] =
            (struct sql_answer){.found = true}; /* a null key gives null, not the default */
        if (!keys[i])
            continue;
        struct cached_answer *entry =
            hash_search(statement->cache, &(struct cache_key){table, keys[i]}, HASH_FIND, NULL);
        if (entry)
            answers[i] = (struct sql_answer){entry->answer.found,
                                             copy_text(CurrentMemoryContext, entry->answer.value)};
        else
            wanted[wanted_count++] = i;
    }
    if (wanted_count)
        ask(statement, table, keys, wanted, wanted_count, answers);
}
