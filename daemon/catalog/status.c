#include "daemon/catalog/status.h"

#include <stdio.h>
#include <stdlib.h>

#include "daemon/catalog/inside.h"
#include "proto/timestamp.h"

#define READ(counter) atomic_load_explicit(&(counter), memory_order_relaxed)

static void total_traffic(const struct table *entry, struct traffic_totals *totals)
{
    for (unsigned loop = 0; loop < entry->services->epochs.loops; loop++) {
        const struct traffic *traffic = &entry->traffic[loop];
        totals->keys += READ(traffic->keys);
        totals->misses += READ(traffic->misses);
        totals->nanoseconds += READ(traffic->nanoseconds);
        for (size_t i = 0; i < LATENCY_BUCKETS; i++)
            totals->requests[i] += READ(traffic->requests[i]);
    }
}

static struct load_progress progress_of(const struct progress *progress)
{
    int64_t began_at = progress->began_at;
    if (!began_at)
        return (struct load_progress){0};
    return (struct load_progress){
        .running = true,
        .files_done = READ(progress->files_done),
        .files = READ(progress->files),
        .bytes_done = READ(progress->bytes_done),
        .bytes = READ(progress->bytes),
        .lines = READ(progress->lines),
        .seconds = (double)(monotonic_ms() - began_at) / 1000,
    };
}

/* The rest of this file's helpers run under `lock`. */
static void describe_error(const struct table *entry, struct error *error)
{
    const struct history *history = &entry->history;
    bool is_settled = !history->swapping_at;
    if (history->pin_is_unknown)
        error_format(error, ERROR_DISK,
                     "the table's ledger is damaged, and may have held a pin; unpin to serve the "
                     "source's data, or pin one of the snapshots in %s by its name",
                     entry->folder);
    else if (is_settled && entry->checked_at && history->pinned && !entry->current)
        error_format(
            error, ERROR_DISK,
            "the snapshot of the pinned version %s cannot be served, and the log says why; "
            "pin another version, or unpin",
            history->pinned->id);
    else if (entry->error.code != ERROR_NONE)
        *error = entry->error;
    else if (is_settled && !history->pinned && entry->current &&
             (entry->current != history->newest || entry->outdated))
        error_format(error, ERROR_DISK,
                     "version %s may not be the latest, whose snapshot is lost; it serves until "
                     "the source gives another",
                     entry->current->id);
    else if (entry->disk_error.code != ERROR_NONE)
        *error = entry->disk_error;
    else if (entry->unconfirmed && entry->current && !history->pinned)
        error_format(error, ERROR_UNCONFIRMED,
                     "version %s serves from its snapshot, and no poll has yet shown that the "
                     "source has nothing newer",
                     entry->current->id);
}

static enum table_state state_of(const struct table *entry, const struct error *error)
{
    if (entry->current)
        return error->code == ERROR_NONE ? STATE_READY : STATE_STALE;
    /* Trouble with the disk alone does not keep a table from loading. */
    bool cannot_load = entry->error.code != ERROR_NONE ||
                       (history_is_pinned(&entry->history) && entry->checked_at);
    return cannot_load ? STATE_FAILED : STATE_LOADING;
}

static void describe_waiting(const struct table *entry, struct table_status *status)
{
    memcpy(status->waiting, entry->waiting, sizeof status->waiting);
    status->waiting_since = entry->waiting_since;
    if (!entry->pinned_over_since)
        return;
    snprintf(status->waiting, sizeof status->waiting,
             "version %s is newer, but the table is pinned", entry->history.newest->id);
    status->waiting_since = earlier_of(entry->pinned_over_since, entry->waiting_since ?: NEVER);
}

static void describe_versions(const struct table *entry, struct table_status *status)
{
    const struct history *history = &entry->history;
    for (size_t i = 0; i < history->length && !status->history_from; i++)
        if (kept_is_available(history->timeline[i].version))
            status->history_from = history->timeline[i].from;
    if (history->pinned)
        memcpy(status->pinned, history->pinned->id, sizeof status->pinned);
    memcpy(status->held, entry->held, sizeof status->held);
    const struct kept *current = entry->current;
    if (!current)
        return;
    status->serving = version_hold(table_serving(entry));
    status->bytes = current->bytes;
    status->skipped = current->skipped;
    status->load_seconds = (double)current->load_microseconds / 1e6;
    status->loaded_at = current->loaded_at;
    status->source_modified_at = current->source_modified_at;
}

bool table_status(struct table *entry, struct table_status *status, struct error *err)
{
    pthread_mutex_lock(&entry->lock);
    *status = (struct table_status){
        .settings = table_settings_hold(entry->settings),
        .defined_over_http = entry->defined_over_http,
        .checked_at = entry->checked_at,
        .good_poll_at = entry->good_poll_at,
        .polling_since = entry->polling_since,
        .progress = progress_of(&entry->progress),
        .loads = entry->loads,
        .failures = entry->failures,
    };
    describe_versions(entry, status);
    describe_waiting(entry, status);
    describe_error(entry, &status->error);
    status->state = state_of(entry, &status->error);
    pthread_mutex_unlock(&entry->lock);

    total_traffic(entry, &status->traffic);
    status->source = source_describe(&status->settings->source);
    if (status->source)
        return true;
    table_status_release(status);
    return error_no_memory(err);
}

void table_status_release(struct table_status *status)
{
    if (status->settings)
        table_settings_release(status->settings);
    version_release(status->serving);
    free(status->source);
    status->settings = NULL;
    status->serving = NULL;
    status->source = NULL;
}

bool catalog_statuses(struct catalog *catalog, struct table_status **statuses, size_t *count,
                      struct error *err)
{
    struct roster *roster = catalog_hold_roster(catalog);
    struct table_status *all = calloc(roster->count + 1, sizeof *all);
    size_t done = 0;
    while (all && done < roster->count &&
           table_status(roster->members[done].entry, &all[done], err))
        done++;
    bool complete = all && done == roster->count;
    roster_release(roster);
    if (!complete) {
        while (done)
            table_status_release(&all[--done]);
        free(all);
        return error_no_memory(err);
    }
    *statuses = all;
    *count = done;
    return true;
}

bool table_timeline(struct table *entry, struct served_period **timeline, size_t *count,
                    struct error *err)
{
    const struct history *history = &entry->history;
    pthread_mutex_lock(&entry->lock);
    *count = 0;
    *timeline = calloc(history->length + 1, sizeof **timeline);
    for (size_t i = history->length; *timeline && i-- > 0;) {
        const struct stretch *stretch = &history->timeline[i];
        bool continues = stretch->resumed && i > 0 && stretch[-1].version == stretch->version;
        if (continues || !kept_is_available(stretch->version))
            continue;
        struct served_period *served = &(*timeline)[(*count)++];
        memcpy(served->version, stretch->version->id, sizeof served->version);
        served->served_from = stretch->from;
        served->rows = stretch->version->rows;
    }
    pthread_mutex_unlock(&entry->lock);
    return *timeline || error_no_memory(err);
}
