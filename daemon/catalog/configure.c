/*
 * Changing the set of tables: by a new config, or by defining or dropping one over HTTP. Each
 * builds a whole new roster beside the old, and only then does what cannot be undone.
 */
#include "daemon/catalog/inside.h"

#include <stdlib.h>

#include "daemon/base/log.h"
#include "daemon/catalog/persist.h"

/* A table keeps its entry, and so its versions, for as long as its name is in use. */
static bool enlist(struct catalog *catalog, struct roster *next, struct table_settings *settings,
                   bool defined_over_http, struct error *err)
{
    const struct member *present = roster_find(catalog->roster, text_of(settings->name));
    struct table *entry =
        present ? table_hold(present->entry) : entry_create(&catalog->services, settings, err);
    if (!entry)
        return false;
    roster_add(next, entry, settings, defined_over_http);
    table_release(entry);
    return true;
}

static void retire_departed(const struct roster *former, const struct roster *next)
{
    const struct member *end = former->members + former->count;
    for (const struct member *member = former->members; member < end; member++)
        if (!roster_find(next, member->name))
            entry_stop(member->entry);
    for (const struct member *member = former->members; member < end; member++) {
        if (!roster_find(next, member->name)) {
            entry_retire(member->entry, true);
            log_event(LEVEL_INFO, member->entry->name, "no longer served");
        }
    }
}

/* Takes over the reference. */
static void publish_roster(struct catalog *catalog, struct roster *next)
{
    pthread_mutex_lock(&catalog->lock);
    struct roster *former = atomic_exchange(&catalog->roster, next);
    for (const struct member *member = next->members; member < next->members + next->count;
         member++) {
        if (catalog->stopping)
            entry_stop(member->entry);
        entry_configure(member->entry, member->settings, member->defined_over_http);
    }
    pthread_mutex_unlock(&catalog->lock);
    if (former) {
        epochs_synchronize(&catalog->services.epochs);
        retire_departed(former, next);
        roster_release(former);
    }
}

/* A definition that this config rules out stays on disk, for a later one that allows it. */
static bool enlist_definition(struct catalog *catalog, struct roster *next,
                              const struct definition *definition, struct error *err)
{
    if (roster_find(next, text_of(definition->name))) {
        log_event(LEVEL_WARNING, definition->name,
                  "the config file's table takes the place of the one defined over HTTP");
        return true;
    }
    struct table_settings *settings =
        table_settings_from_request(next->settings, definition->name, definition->json, err);
    if (!settings && err->code == ERROR_OUT_OF_MEMORY)
        return false;
    if (!settings) {
        log_event(LEVEL_ERROR, definition->name, "defined over HTTP, but not served: %s",
                  err->message);
        return true;
    }
    bool enlisted = enlist(catalog, next, settings, true, err);
    table_settings_release(settings);
    return enlisted;
}

static struct roster *roster_for(struct catalog *catalog, struct settings *settings,
                                 struct error *err)
{
    size_t capacity = settings->table_count;
    const struct definition *first = LIST_FIRST(&catalog->definitions);
    for (const struct definition *each = first; each; each = LIST_NEXT(each, link))
        capacity++;
    struct roster *next = roster_create(settings, capacity, err);
    bool complete = next;
    for (size_t i = 0; complete && i < settings->table_count; i++)
        complete = enlist(catalog, next, settings->tables[i], false, err);
    for (const struct definition *each = first; each; each = LIST_NEXT(each, link))
        complete = complete && enlist_definition(catalog, next, each, err);
    if (complete)
        return next;
    roster_release(next);
    return NULL;
}

bool catalog_configure(struct catalog *catalog, struct settings *settings, struct error *err)
{
    pthread_mutex_lock(&catalog->editing);
    struct roster *next = roster_for(catalog, settings, err);
    if (next)
        publish_roster(catalog, next);
    pthread_mutex_unlock(&catalog->editing);
    return next;
}

/* The present roster without the table of that name, and with room for one more. */
static struct roster *roster_without(struct catalog *catalog, const char *name, struct error *err)
{
    const struct roster *present = catalog->roster;
    const struct member *left_out = roster_find(present, text_of(name));
    if (left_out && !left_out->defined_over_http) {
        error_format(err, ERROR_CONFLICT,
                     "the table %s comes from the config file; change it there",
                     QUOTED(text_of(name)));
        return NULL;
    }
    struct roster *next = roster_create(present->settings, present->count + 1, err);
    for (size_t i = 0; next && i < present->count; i++) {
        const struct member *member = &present->members[i];
        if (member != left_out)
            roster_add(next, member->entry, member->settings, member->defined_over_http);
    }
    return next;
}

/* Adds the table to `next` and stores its definition. */
static struct table *define(struct catalog *catalog, struct roster *next, const char *name,
                            struct text json, struct error *err)
{
    struct table_settings *settings = table_settings_from_request(next->settings, name, json, err);
    if (!settings)
        return NULL;
    bool enlisted = enlist(catalog, next, settings, true, err);
    table_settings_release(settings);
    struct definition *definition = enlisted ? definition_create(text_of(name), json, err) : NULL;
    if (!definition)
        return NULL;
    struct table *entry = roster_find(next, text_of(name))->entry;
    if (!persist_is_possible(entry, err) || !definition_write(definition, entry->folder, err)) {
        error_prepend(err, "not defined, because a definition has to outlast a restart");
        free(definition);
        return NULL;
    }
    definitions_forget(&catalog->definitions, name);
    LIST_INSERT_HEAD(&catalog->definitions, definition, link);
    log_event(LEVEL_INFO, name, "defined over HTTP");
    return table_hold(entry);
}

struct table *catalog_define(struct catalog *catalog, const char *name, struct text definition,
                             bool *created, struct error *err)
{
    pthread_mutex_lock(&catalog->editing);
    *created = !roster_find(catalog->roster, text_of(name));
    struct roster *next = roster_without(catalog, name, err);
    struct table *entry = next ? define(catalog, next, name, definition, err) : NULL;
    if (entry)
        publish_roster(catalog, next);
    else
        roster_release(next);
    pthread_mutex_unlock(&catalog->editing);
    if (entry)
        entry_await_configured(entry);
    return entry;
}

static bool erase_folder(struct catalog *catalog, const char *folder, struct error *err)
{
    return state_dir_discard(&catalog->services.state, folder, err) ||
           error_wrap(err, "the table is dropped, but its files remain until the next start");
}

static bool drop(struct catalog *catalog, struct table *entry, struct error *err)
{
    struct roster *next = roster_without(catalog, entry->name, err);
    if (!next || !persist_is_possible(entry, err) || !definition_revoke(entry->folder, err)) {
        roster_release(next);
        return false;
    }
    definitions_forget(&catalog->definitions, entry->name);
    publish_roster(catalog, next);
    return erase_folder(catalog, entry->folder, err);
}

/* A definition that the config rules out has no entry, but it still has its files. */
static bool drop_unserved(struct catalog *catalog, struct text name, struct error *err)
{
    const struct definition *definition = definitions_find(&catalog->definitions, name);
    if (!definition)
        return error_set(err, ERROR_TABLE_NOT_FOUND,
                         "there is no table %s; GET /v1/tables lists them", QUOTED(name));
    char *folder = state_dir_folder(&catalog->services.state, definition->name);
    bool dropped = folder ? definition_revoke(folder, err) : error_no_memory(err);
    if (dropped) {
        definitions_forget(&catalog->definitions, definition->name);
        dropped = erase_folder(catalog, folder, err);
    }
    free(folder);
    return dropped;
}

bool catalog_drop(struct catalog *catalog, struct text name, struct error *err)
{
    pthread_mutex_lock(&catalog->editing);
    const struct member *member = roster_find(catalog->roster, name);
    struct table *entry = member ? table_hold(member->entry) : NULL;
    bool dropped = entry ? drop(catalog, entry, err) : drop_unserved(catalog, name, err);
    pthread_mutex_unlock(&catalog->editing);
    table_release(entry);
    return dropped;
}
