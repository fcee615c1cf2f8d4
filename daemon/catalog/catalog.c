/*
 * The set of tables. A new config, a definition and a drop each build a whole new set beside the
 * old one, and only then do what cannot be undone.
 */
#include "daemon/catalog/catalog.h"

#include <stdlib.h>

#include "daemon/base/control_page.h"
#include "daemon/base/files.h"
#include "daemon/base/log.h"
#include "daemon/base/machine.h"
#include "daemon/catalog/table.h"
#include "daemon/catalog/trial.h"
#include "daemon/runtime/lock.h"
#include "daemon/state/definitions.h"
#include "daemon/versions/repository.h"
#include "proto/timestamp.h"

/* In the state directory. What a killed daemon has left there is removed at the next start. */
#define TRIALS "trials"

#define NOT_SERVED "defined over HTTP, but not served"

/* It holds a reference to the table and to the settings. */
struct table_member {
    struct text name;
    struct table *table;
    struct table_settings *settings;
    bool defined_over_http;
};

/* Immutable once it is published, so event loops read it without a lock. */
struct table_set {
    atomic_size_t references;
    struct settings *settings;
    size_t count;
    struct table_member members[]; /* in name order */
};

struct catalog {
    _Atomic(struct table_set *) set; /* changed under both locks */
    struct epochs epochs;
    struct state_dir state;
    struct repository *repository;
    struct poll_context polls;

    struct lock editing;            /* for a whole change of the set; taken before any other lock */
    struct definitions definitions; /* changed under both locks, and so are their faults */

    struct lock lock; /* short, so that statuses and the stop never wait for a change */
    atomic_bool stopping;
};

static struct table_set *set_create(struct settings *settings, size_t capacity, struct error *err)
{
    struct table_set *set = allocate(sizeof *set + capacity * sizeof(struct table_member), err);
    if (!set)
        return NULL;
    set->references = 1;
    set->settings = settings_hold(settings);
    return set;
}

/* Where the name is, or would go. */
static size_t set_index(const struct table_set *set, struct text name)
{
    size_t low = 0;
    for (size_t high = set->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (text_compare(set->members[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static const struct table_member *set_find(const struct table_set *set, struct text name)
{
    size_t index = set_index(set, name);
    return index < set->count && text_equal(set->members[index].name, name) ? &set->members[index]
                                                                            : NULL;
}

/* The set has room, and no member of this name. */
static void set_add(struct table_set *set, struct table_member member)
{
    size_t index = set_index(set, member.name);
    memmove(&set->members[index + 1], &set->members[index], (set->count++ - index) * sizeof member);
    set->members[index] = member;
    table_hold(member.table);
    table_settings_hold(member.settings);
}

/* Never on an event loop. */
static void set_release(struct table_set *set)
{
    if (!set || atomic_fetch_sub(&set->references, 1) != 1)
        return;
    for (size_t i = 0; i < set->count; i++) {
        table_release(set->members[i].table);
        table_settings_release(set->members[i].settings);
    }
    settings_release(set->settings);
    free(set);
}

/* Also undoes a start that failed half-way, which has not served. */
static void catalog_free(struct catalog *catalog, bool has_served)
{
    struct table_set *set = catalog->set;
    if (set)
        catalog_stop(catalog);
    for (size_t i = 0; set && i < set->count; i++)
        table_close(set->members[i].table, false);
    repository_free(catalog->repository);
    scheduler_stop(catalog->polls.scheduler);
    set_release(set);
    epochs_stop(&catalog->epochs);
    state_dir_close(&catalog->state, has_served);
    while (!LIST_EMPTY(&catalog->definitions))
        definition_forget(LIST_FIRST(&catalog->definitions));
    free(catalog);
}

struct catalog *catalog_open(struct settings *settings, struct error *err)
{
    struct catalog *catalog = allocate(sizeof *catalog, err);
    if (!catalog)
        return NULL;
    lock_init(&catalog->editing);
    lock_init(&catalog->lock);
    struct poll_context *polls = &catalog->polls;
    polls->cores = machine_usable_cores();
    slots_init(&polls->slots, polls->cores);
    if (state_dir_open(&catalog->state, settings->state_dir, settings->state_dir_is_default, err) &&
        epochs_start(&catalog->epochs, (unsigned)settings->threads, err) &&
        (polls->scheduler = scheduler_start(err)) &&
        (catalog->repository =
             repository_create(&catalog->state, &catalog->epochs, polls->scheduler, err)) &&
        definitions_read(&catalog->definitions, &catalog->state, err) &&
        catalog_configure(catalog, settings, err) && repository_start(catalog->repository, err)) {
        if (catalog->state.path)
            directory_remove(IN_FOLDER(catalog->state.path, TRIALS), &(struct error){0});
        return catalog;
    }
    catalog_free(catalog, false);
    return NULL;
}

void catalog_stop(struct catalog *catalog)
{
    lock_take(&catalog->lock);
    catalog->stopping = true;
    const struct table_set *set = catalog->set;
    for (size_t i = 0; i < set->count; i++)
        table_stop(set->members[i].table);
    lock_release(&catalog->lock);
}

const atomic_bool *catalog_stopping(const struct catalog *catalog)
{
    return &catalog->stopping;
}

void catalog_close(struct catalog *catalog)
{
    catalog_free(catalog, true);
}

void catalog_enter(struct catalog *catalog, unsigned loop)
{
    epoch_enter(&catalog->epochs, loop);
}

void catalog_leave(struct catalog *catalog, unsigned loop)
{
    epoch_leave(&catalog->epochs, loop);
}

struct settings *catalog_settings(const struct catalog *catalog)
{
    const struct table_set *set = catalog->set;
    return set->settings;
}

struct table *catalog_find(const struct catalog *catalog, struct text name)
{
    const struct table_member *member = catalog->set ? set_find(catalog->set, name) : NULL;
    return member ? member->table : NULL;
}

struct table *catalog_hold_table(struct catalog *catalog, struct text name)
{
    lock_take(&catalog->lock);
    struct table *table = catalog_find(catalog, name);
    if (table)
        table_hold(table);
    lock_release(&catalog->lock);
    return table;
}

bool catalog_refuse_unknown(struct text name, struct error *err)
{
    return error_set(err, ERROR_TABLE_NOT_FOUND, "there is no table %s; GET /v1/tables lists them",
                     QUOTED(name));
}

bool catalog_ready(const struct catalog *catalog, const struct grant *grant)
{
    const struct table_set *set = catalog->set;
    int64_t now = monotonic_ms();
    for (size_t i = 0; i < set->count; i++) {
        const struct table *table = set->members[i].table;
        if (set->members[i].settings->required && grant_covers(grant, set->members[i].name) &&
            (!versions_serving(table_versions(table)) || poller_is_awaited(table->poller, now)))
            return false;
    }
    return true;
}

void catalog_statuses_free(struct table_status *statuses, size_t count)
{
    for (size_t i = 0; i < count; i++)
        table_status_release(&statuses[i]);
    free(statuses);
}

bool catalog_statuses(struct catalog *catalog, const struct grant *grant,
                      struct table_status **statuses, size_t *count, struct error *err)
{
    lock_take(&catalog->lock);
    struct table_set *set = catalog->set;
    set->references++;
    lock_release(&catalog->lock);
    struct table_status *all = calloc(set->count + 1, sizeof *all);
    size_t done = 0;
    bool complete = all;
    for (size_t i = 0; complete && i < set->count; i++) {
        if (!grant_covers(grant, set->members[i].name))
            continue;
        complete = table_status(set->members[i].table, &all[done], err);
        done += complete;
    }
    set_release(set);
    if (!complete) {
        catalog_statuses_free(all, done);
        return error_no_memory(err);
    }
    *statuses = all;
    *count = done;
    return true;
}

void catalog_visit_unserved(struct catalog *catalog, const struct grant *grant,
                            unserved_visitor *visit, void *context)
{
    const struct definition *definition;
    lock_take(&catalog->lock);
    LIST_FOREACH (definition, &catalog->definitions, link) {
        struct text name = text_of(definition->name);
        if (definition->fault.code == ERROR_NONE || catalog_find(catalog, name) ||
            !grant_covers(grant, name))
            continue;
        struct error fault = definition->fault;
        error_prepend(&fault, NOT_SERVED);
        visit(context, definition->name, &fault);
    }
    lock_release(&catalog->lock);
}

/* A table keeps its versions for as long as its name is in use, whatever its settings become. */
static bool add_table(struct catalog *catalog, struct table_set *next,
                      struct table_settings *settings, bool defined_over_http, struct error *err)
{
    struct table *table = catalog_find(catalog, text_of(settings->name));
    table =
        table ? table_hold(table)
              : table_create(&catalog->polls, catalog->repository, &catalog->epochs, settings, err);
    if (!table)
        return false;
    set_add(next, (struct table_member){text_of(table->name), table, settings, defined_over_http});
    table_release(table);
    return true;
}

/* All are stopped first, so that their polls end side by side. */
static void close_removed(const struct table_set *former, const struct table_set *next)
{
    for (size_t i = 0; i < former->count; i++)
        if (!set_find(next, former->members[i].name))
            table_stop(former->members[i].table);
    for (size_t i = 0; i < former->count; i++) {
        if (!set_find(next, former->members[i].name)) {
            table_close(former->members[i].table, true);
            log_event(LEVEL_INFO, former->members[i].table->name, "no longer served");
        }
    }
}

static void publish_set(struct catalog *catalog, struct table_set *next)
{
    INVARIANT(lock_is_held(&catalog->editing));
    repository_set_budget(catalog->repository, next->settings->history_bytes);
    next->references++;
    lock_take(&catalog->lock);
    struct table_set *former = atomic_exchange(&catalog->set, next);
    control_page_note_rules();
    for (size_t i = 0; i < next->count; i++) {
        const struct table_member *member = &next->members[i];
        if (catalog->stopping)
            table_stop(member->table);
        member->table->defined_over_http = member->defined_over_http;
        table_configure(member->table, member->settings);
    }
    lock_release(&catalog->lock);
    if (former) {
        epochs_synchronize(&catalog->epochs);
        close_removed(former, next);
        set_release(former);
    }
}

/* A definition that this config rules out stays on disk, for a later one that allows it. */
static bool add_definition(struct catalog *catalog, struct table_set *next,
                           struct definition *definition, struct error *err)
{
    if (set_find(next, text_of(definition->name))) {
        log_event(LEVEL_WARNING, definition->name,
                  "the config file's table takes the place of the one defined over HTTP");
        return true;
    }
    struct table_settings *settings = NULL;
    if (definition->json.size)
        settings =
            table_settings_from_request(next->settings, definition->name, definition->json, err);
    else
        *err = definition->fault;
    if (!settings && err->code == ERROR_OUT_OF_MEMORY)
        return false;
    if (!settings) {
        lock_take(&catalog->lock);
        definition->fault = *err;
        lock_release(&catalog->lock);
        log_event(LEVEL_ERROR, definition->name, NOT_SERVED ": %s", err->message);
        return true;
    }
    bool added = add_table(catalog, next, settings, true, err);
    table_settings_release(settings);
    return added;
}

bool catalog_configure(struct catalog *catalog, struct settings *settings, struct error *err)
{
    struct definition *definition;
    size_t capacity = settings->table_count;
    lock_take(&catalog->editing);
    LIST_FOREACH (definition, &catalog->definitions, link)
        capacity++;
    struct table_set *next = set_create(settings, capacity, err);
    bool complete = next;
    for (size_t i = 0; complete && i < settings->table_count; i++)
        complete = add_table(catalog, next, settings->tables[i], false, err);
    LIST_FOREACH (definition, &catalog->definitions, link)
        complete = complete && add_definition(catalog, next, definition, err);
    if (complete)
        publish_set(catalog, next);
    set_release(next);
    lock_release(&catalog->editing);
    return complete;
}

static bool check_editable(const struct catalog *catalog, struct text name, struct error *err)
{
    const struct table_member *member = set_find(catalog->set, name);
    return !member || member->defined_over_http ||
           error_set(err, ERROR_CONFLICT,
                     "the table %s comes from the config file; change it there", QUOTED(name));
}

static const struct definition *find_readable(const struct catalog *catalog, struct text name)
{
    const struct definition *stored = definitions_find(&catalog->definitions, name);
    return stored && stored->json.size ? stored : NULL;
}

static bool check_request(const struct catalog *catalog, const struct definition_request *request,
                          struct error *err)
{
    struct text name = text_of(request->name);
    const struct definition *stored = find_readable(catalog, name);
    if (!check_editable(catalog, name, err))
        return false;
    if (stored && request->must_be_new)
        return error_set(err, ERROR_PRECONDITION_FAILED, "the table %s exists already",
                         QUOTED(name));
    return !request->replaces.data || (stored && text_equal(stored->json, request->replaces)) ||
           error_set(err, ERROR_PRECONDITION_FAILED,
                     "the table %s has been redefined or dropped meanwhile", QUOTED(name));
}

bool catalog_may_define(struct catalog *catalog, const struct definition_request *request,
                        struct error *err)
{
    lock_take(&catalog->editing);
    bool allowed = check_request(catalog, request, err);
    lock_release(&catalog->editing);
    return allowed;
}

bool catalog_definition(struct catalog *catalog, struct text name, struct buffer *out,
                        struct error *err)
{
    lock_take(&catalog->editing);
    const struct definition *stored = find_readable(catalog, name);
    bool found =
        check_editable(catalog, name, err) && (stored || catalog_refuse_unknown(name, err));
    if (found && stored)
        buffer_append_text(out, stored->json);
    lock_release(&catalog->editing);
    return found && (!out->failed || error_no_memory(err));
}

bool catalog_try(struct catalog *catalog, struct trial *trial, struct error *err)
{
    if (!catalog->state.path) {
        *err = catalog->state.fault;
        return false;
    }
    char parent[PATH_MAX];
    trial->parent = folder_path(parent, catalog->state.path, TRIALS, "");
    bool has_run = directory_create(parent, err) && trial_run(trial, err);
    trial->parent = NULL;
    return has_run;
}

/* The present set without the table of that name, and with room for one more. */
static struct table_set *set_without(struct catalog *catalog, struct text name, struct error *err)
{
    const struct table_set *present = catalog->set;
    const struct table_member *left_out = set_find(present, name);
    struct table_set *next = set_create(present->settings, present->count + 1, err);
    for (size_t i = 0; next && i < present->count; i++)
        if (&present->members[i] != left_out)
            set_add(next, present->members[i]);
    return next;
}

/* Adds the table to `next` and stores its definition. */
static struct table *define(struct catalog *catalog, struct table_set *next, const char *name,
                            struct text json, struct error *err)
{
    struct table_settings *settings = table_settings_from_request(next->settings, name, json, err);
    bool added = settings && add_table(catalog, next, settings, true, err);
    table_settings_release(settings);
    struct definition *definition = added ? definition_create(text_of(name), json, err) : NULL;
    if (!definition)
        return NULL;
    struct table *table = set_find(next, text_of(name))->table;
    const char *folder = versions_folder(table->versions, err);
    if (!folder || !definition_write(definition, folder, err)) {
        error_prepend(err, "not defined, because a definition has to outlast a restart");
        free(definition);
        return NULL;
    }
    lock_take(&catalog->lock);
    definition_forget(definitions_find(&catalog->definitions, text_of(name)));
    LIST_INSERT_HEAD(&catalog->definitions, definition, link);
    lock_release(&catalog->lock);
    return table_hold(table);
}

struct table *catalog_define(struct catalog *catalog, const struct definition_request *request,
                             bool *created, struct error *err)
{
    const char *name = request->name;
    lock_take(&catalog->editing);
    *created = !catalog_find(catalog, text_of(name));
    struct table_set *next =
        check_request(catalog, request, err) ? set_without(catalog, text_of(name), err) : NULL;
    struct table *table = next ? define(catalog, next, name, request->json, err) : NULL;
    if (table)
        publish_set(catalog, next);
    set_release(next);
    lock_release(&catalog->editing);
    if (table)
        poller_await_configured(table->poller);
    return table;
}

/* A definition that is damaged or ruled out has no table, but it still has its files. */
static bool drop(struct catalog *catalog, struct table_set *next, struct text name,
                 struct error *err)
{
    struct definition *definition = definitions_find(&catalog->definitions, name);
    struct table *table = catalog_find(catalog, name);
    if (!definition)
        return catalog_refuse_unknown(name, err);
    if (table && !versions_folder(table->versions, err))
        return false;
    char *folder = state_dir_folder(&catalog->state, definition->name);
    bool dropped = folder ? definition_revoke(folder, err) : error_no_memory(err);
    if (dropped) {
        lock_take(&catalog->lock);
        definition_forget(definition);
        lock_release(&catalog->lock);
        publish_set(catalog, next);
        dropped =
            state_dir_discard(&catalog->state, folder, err) ||
            error_wrap(err, "the table is dropped, but its files remain until the next start");
    }
    free(folder);
    return dropped;
}

bool catalog_drop(struct catalog *catalog, struct text name, struct error *err)
{
    lock_take(&catalog->editing);
    struct table_set *next =
        check_editable(catalog, name, err) ? set_without(catalog, name, err) : NULL;
    bool dropped = next && drop(catalog, next, name, err);
    set_release(next);
    lock_release(&catalog->editing);
    return dropped;
}
