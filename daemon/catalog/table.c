#include "daemon/catalog/table.h"

#include <stdio.h>
#include <stdlib.h>

#include "daemon/base/control_page.h"
#include "daemon/base/log.h"
#include "daemon/runtime/deadline.h"

static void table_free(struct deferred_free *deferred)
{
    struct table *table = CONTAINER_OF(deferred, struct table, deferred);
    poller_free(table->poller);
    if (table->versions)
        versions_free(table->versions);
    publisher_free(table->publisher);
    misses_forget(&table->misses);
    free(table->traffic);
    free(table);
}

struct table *table_create(struct poll_context *context, struct repository *repository,
                           struct epochs *epochs, struct table_settings *settings,
                           struct error *err)
{
    size_t name_size = strlen(settings->name) + 1;
    struct table *table = allocate(sizeof *table + name_size, err);
    if (!table)
        return NULL;
    size_t traffic_size = epochs->loops * sizeof(struct traffic);
    *table = (struct table){
        .traffic = aligned_alloc(alignof(struct traffic), traffic_size),
        .references = 1,
        .epochs = epochs,
        .deferred.free = table_free,
    };
    for (size_t i = 0; i < TABLE_LANES; i++)
        lane_init(&table->lanes[i]);
    memcpy(table->name, settings->name, name_size);
    if ((table->traffic || error_no_memory(err)) &&
        (table->versions = versions_open(repository, settings, err)) &&
        (table->publisher = publisher_create(context->scheduler, table->versions, err)) &&
        (table->poller = poller_create(context, table->versions, settings, err))) {
        memset(table->traffic, 0, traffic_size);
        return table;
    }
    table_free(&table->deferred);
    return NULL;
}

void table_configure(struct table *table, struct table_settings *settings)
{
    versions_configure(table->versions, settings);
    poller_configure(table->poller, settings);
    publisher_configure(table->publisher, settings);
}

void table_stop(struct table *table)
{
    poller_stop(table->poller);
    publisher_stop(table->publisher);
}

void table_close(struct table *table, bool leaves_service)
{
    poller_close(table->poller);
    publisher_close(table->publisher);
    versions_close(table->versions, leaves_service);
}

struct table *table_hold(struct table *table)
{
    atomic_fetch_add_explicit(&table->references, 1, memory_order_relaxed);
    return table;
}

void table_release(struct table *table)
{
    if (table && atomic_fetch_sub(&table->references, 1) == 1)
        epochs_defer_free(table->epochs, &table->deferred);
}

struct versions *table_versions(const struct table *table)
{
    return table->versions;
}

struct traffic *table_traffic(struct table *table, unsigned loop)
{
    return &table->traffic[loop];
}

void table_add_local_traffic(struct table *table, const uint64_t counts[SHARE_COUNTS])
{
    for (size_t i = 0; i < SHARE_COUNTS; i++)
        table->local_counts[i] += counts[i];
}

struct lane *table_lanes(struct table *table)
{
    return table->lanes;
}

struct miss_sample *table_misses(struct table *table)
{
    return &table->misses;
}

struct version *table_version_by_id(struct table *table, struct text id, struct error *err)
{
    return poller_find_version(table->poller, id, err);
}

bool table_reload(struct table *table, const struct reload_request *request, struct error *err)
{
    publisher_check(table->publisher);
    return poller_reload(table->poller, request, err);
}

bool table_pin(struct table *table, struct text id, struct error *err)
{
    return poller_fetch_version(table->poller, id, err) && versions_pin(table->versions, id, err);
}

bool table_unpin(struct table *table, struct error *err)
{
    bool needs_poll;
    bool unpinned = versions_unpin(table->versions, &needs_poll, err);
    if (needs_poll)
        poller_poll_soon(table->poller);
    return unpinned;
}

bool table_erase_history(struct table *table, struct error *err)
{
    bool erased = poller_erase_caches(table->poller, err) && versions_erase(table->versions, err);
    control_page_note_rules();
    if (!erased)
        return false;
    misses_forget(&table->misses);
    log_event(LEVEL_INFO, table->name, "its old versions have been erased");
    return publisher_erase(table->publisher, err);
}

static void total_traffic(const struct table *table, struct traffic_totals *totals)
{
    totals->unreadable_keys += table->local_counts[COUNT_UNREADABLE_KEYS];
    totals->misses += table->local_counts[COUNT_MISSES];
    totals->keys += table->local_counts[COUNT_KEYS];
    for (unsigned loop = 0; loop < table->epochs->loops; loop++) {
        const struct traffic *traffic = &table->traffic[loop];
        totals->keys += traffic->keys;
        totals->misses += traffic->misses;
        totals->unreadable_keys += traffic->unreadable_keys;
        totals->nanoseconds += traffic->nanoseconds;
        for (size_t i = 0; i < LATENCY_BUCKETS; i++)
            totals->requests[i] += traffic->requests[i];
    }
}

bool table_status(struct table *table, struct table_status *status, struct error *err)
{
    const struct versions_status *versions = &status->versions;
    struct error fault;
    poller_describe(table->poller, status, &fault);
    status->defined_over_http = table->defined_over_http;
    total_traffic(table, &status->traffic);

    /* Trouble with the disk alone does not keep a table from loading. */
    bool cannot_load = status->error.code != ERROR_NONE || versions->is_blocked;
    if (status->error.code == ERROR_NONE || versions->is_blocked)
        status->error = fault;
    if (versions->serving)
        status->state = status->error.code == ERROR_NONE ? STATE_READY : STATE_STALE;
    else
        status->state = cannot_load ? STATE_FAILED : STATE_LOADING;
    /* Trouble with its place leaves the table's own data fresh, so it does not change the state. */
    publisher_describe(table->publisher, status->published, &fault);
    if (status->error.code == ERROR_NONE)
        status->error = fault;
    if (versions->pinned_over_since) {
        snprintf(status->waiting, sizeof status->waiting,
                 "version %s is newer, but the table is pinned", versions->newest);
        status->waiting_since =
            earlier_of(versions->pinned_over_since, status->waiting_since ?: NEVER);
    }
    status->source = source_describe(&status->settings->source);
    if (status->source)
        return true;
    table_status_release(status);
    return error_no_memory(err);
}

void table_status_release(struct table_status *status)
{
    table_settings_release(status->settings);
    version_release(status->versions.serving);
    free(status->source);
    status->settings = NULL;
    status->versions.serving = NULL;
    status->source = NULL;
}
