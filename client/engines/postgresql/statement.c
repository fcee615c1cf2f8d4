/*
 * A statement is known by its start time, which the functions and queries nested in it share.
 * A cursor outlives that, since each FETCH has a start time of its own; so every portal also holds
 * on to the statement under which it first looked something up.
 */
#include "client/engines/postgresql/statement.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "lib/ilist.h"
#include "tcop/pquery.h"
#include "utils/memutils.h"

#include "client/engines/postgresql/shared_pins.h"

struct statement {
    MemoryContext memory;
    int holders;
    TimestampTz started_at;
    List *tables;
    struct answer_cache cache;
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
static struct statement *sharing; /* the one whose versions are in shared memory */
static dlist_head holds = DLIST_STATIC_INIT(holds);

static void release(struct statement *statement)
{
    if (!statement || --statement->holders > 0)
        return;
    if (sharing == statement)
        sharing = NULL;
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

    /* Workers may have started before this module's hook could prepare for them. */
    static bool has_joined;
    bool joins = !has_joined || IsInParallelMode();
    if (joins)
        shared_pins_join();
    has_joined = true;

    MemoryContext memory = AllocSetContextCreate(TopMemoryContext, "lookupd", ALLOCSET_SMALL_SIZES);
    struct statement *statement = MemoryContextAlloc(memory, sizeof *statement);
    *statement = (struct statement){
        .memory = memory,
        .holders = 1,
        .started_at = GetCurrentStatementStartTimestamp(),
        .cache.memory = AllocSetContextCreate(memory, "lookupd cache", ALLOCSET_SMALL_SIZES),
    };
    if (joins)
        sharing = statement;
    return latest = statement;
}

static struct statement *running_statement(void)
{
    struct statement *statement = NULL;
    dlist_iter at;
    dlist_foreach(at, &holds)
    {
        struct portal_hold *hold = dlist_container(struct portal_hold, node, at.cur);
        if (hold->portal == ActivePortal)
            return hold->statement;
        if (!statement && hold->portal->status == PORTAL_ACTIVE) /* it encloses this one */
            statement = hold->statement;
    }
    statement = statement ?: latest_statement();
    if (!ActivePortal) /* the planner is estimating, or this is a parallel worker */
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

static struct pinned_table *find_table(const struct statement *statement, struct lookup_text name)
{
    for (int i = 0; i < list_length(statement->tables); i++) {
        struct pinned_table *table = list_nth(statement->tables, i);
        if (table->name_size == name.size && memcmp(table->query.table, name.data, name.size) == 0)
            return table;
    }
    return NULL;
}

static struct pinned_table *add_table(struct statement *statement, const char *name,
                                      const char *version)
{
    MemoryContext outer = MemoryContextSwitchTo(statement->memory);
    struct pinned_table *table = palloc(sizeof *table);
    *table = (struct pinned_table){
        .query.table = pstrdup(name), .name_size = strlen(name), .cache = &statement->cache};
    memcpy(table->query.version, version, LOOKUP_VERSION_SIZE);
    statement->tables = lappend(statement->tables, table);
    MemoryContextSwitchTo(outer);
    return table;
}

static struct pinned_table *pin_table(struct statement *statement, const char *name)
{
    struct lookup_query query = {.table = name};
    bool is_shared = statement == sharing;
    if (!is_shared || !shared_pins_find(name, query.version)) {
        session_check(lookup_pin(session_client(), &query));
        if (is_shared)
            shared_pins_offer(name, query.version);
    }
    struct pinned_table *table = add_table(statement, name, query.version);
    table->is_local = lookup_is_local(session_client());
    return table;
}

struct pinned_table *statement_table(const text *name)
{
    struct statement *statement = running_statement();
    struct lookup_text utf8 = session_to_utf8(name);
    return find_table(statement, utf8) ?: pin_table(statement, pnstrdup(utf8.data, utf8.size));
}

static void adopt(void *statement, const char *name, const char *version)
{
    if (!find_table(statement, (struct lookup_text){name, strlen(name)}))
        add_table(statement, name, version);
}

/* Puts the running statement's versions in shared memory, in place of those that are there. */
static void prepare_for_workers(const QueryDesc *query)
{
    if (!query->plannedstmt->parallelModeNeeded || IsInParallelMode())
        return;
    struct statement *statement = running_statement();
    if (sharing)
        shared_pins_visit(adopt, sharing);
    shared_pins_reset();
    sharing = statement;
    for (int i = 0; i < list_length(statement->tables); i++) {
        struct pinned_table *table = list_nth(statement->tables, i);
        shared_pins_offer(table->query.table, table->query.version);
    }
}

static ExecutorRun_hook_type next_run;

#if PG_VERSION_NUM >= 180000
static void on_run(QueryDesc *query, ScanDirection direction, uint64 count)
{
    prepare_for_workers(query);
    next_run(query, direction, count);
}
#else
static void on_run(QueryDesc *query, ScanDirection direction, uint64 count, bool once)
{
    prepare_for_workers(query);
    next_run(query, direction, count, once);
}
#endif

void statement_install_hook(void)
{
    next_run = ExecutorRun_hook ?: standard_ExecutorRun;
    ExecutorRun_hook = on_run;
}
