#include "daemon/catalog/entry.h"

#include <stdio.h>
#include <stdlib.h>

#include "daemon/catalog/persist.h"
#include "daemon/catalog/poll.h"
#include "daemon/catalog/restore.h"
#include "proto/timestamp.h"

enum { FIRST_POLL_PATIENCE_MS = 5000, CONFIGURED_PATIENCE_MS = 1000 };

static void entry_free(struct deferred_free *garbage)
{
    struct table *entry = CONTAINER_OF(garbage, struct table, garbage);
    history_free(&entry->history);
    image_release(entry->serving);
    table_settings_release(entry->settings);
    free(entry->traffic);
    free(entry->folder);
    free(entry->name);
    free(entry);
}

static bool allocate_parts(struct table *entry)
{
    const struct services *services = entry->services;
    size_t traffic_size = services->epochs.loops * sizeof(struct traffic);
    entry->traffic = aligned_alloc(alignof(struct traffic), traffic_size);
    if (!entry->traffic)
        return false;
    memset(entry->traffic, 0, traffic_size);
    entry->name = strdup(entry->settings->name);
    if (!entry->name)
        return false;
    return !services->state.path ||
           (entry->folder = state_dir_folder(&services->state, entry->name));
}

struct table *entry_create(struct services *services, struct table_settings *settings,
                           struct error *err)
{
    struct table *entry = calloc(1, sizeof *entry);
    if (!entry) {
        (void)error_no_memory(err);
        return NULL;
    }
    entry->services = services;
    entry->settings = table_settings_hold(settings);
    entry->holders = 1;
    entry->created_at = timestamp_now();
    entry->garbage.free = entry_free;
    entry->job.run = poll_run;
    entry->awaited_until = NEVER;
    entry->save_at = NEVER;
    entry->configured_poll = 1;
    pthread_mutex_init(&entry->loading, NULL);
    pthread_mutex_init(&entry->opening, NULL);
    pthread_mutex_init(&entry->changing, NULL);
    pthread_mutex_init(&entry->lock, NULL);
    condition_init(&entry->poll_ended);
    if ((allocate_parts(entry) || error_no_memory(err)) && restore_history(entry, err))
        return entry;
    entry_free(&entry->garbage);
    return NULL;
}

void entry_configure(struct table *entry, struct table_settings *settings, bool defined_over_http)
{
    pthread_mutex_lock(&entry->lock);
    struct table_settings *former = entry->settings;
    entry->settings = table_settings_hold(settings);
    entry->defined_over_http = defined_over_http;
    if (entry->awaited_until == NEVER) {
        entry->awaited_until = monotonic_ms() + FIRST_POLL_PATIENCE_MS;
        scheduler_add(entry->services->scheduler, &entry->job);
    } else if (!digest_equal(former->digests.whole, settings->digests.whole)) {
        /* A load of the same table runs on: it may have taken hours. */
        if (!digest_equal(former->digests.binding, settings->digests.binding))
            entry->cancelled = true;
        entry->configured_poll = entry->polls_begun + 1;
        entry_poll_by(entry, 0);
    }
    pthread_mutex_unlock(&entry->lock);
    table_settings_release(former);
}

void entry_await_configured(struct table *entry)
{
    int64_t deadline = monotonic_ms() + CONFIGURED_PATIENCE_MS;
    pthread_mutex_lock(&entry->lock);
    while (entry->polls_ended < entry->configured_poll && !entry->stopping &&
           monotonic_ms() < deadline)
        condition_wait_until(&entry->poll_ended, &entry->lock, deadline);
    pthread_mutex_unlock(&entry->lock);
}

void entry_stop(struct table *entry)
{
    pthread_mutex_lock(&entry->lock);
    entry->stopping = true;
    entry->cancelled = true;
    pthread_cond_broadcast(&entry->poll_ended);
    pthread_mutex_unlock(&entry->lock);
}

void entry_retire(struct table *entry, bool leaves_service)
{
    scheduler_remove(entry->services->scheduler, &entry->job);
    poller_close(&entry->poller);
    pthread_mutex_lock(&entry->changing);
    if (leaves_service && entry->current) {
        pthread_mutex_lock(&entry->lock);
        history_end(&entry->history, timestamp_now());
        pthread_mutex_unlock(&entry->lock);
        entry->ledger_is_due = true;
    }
    entry->ledger_is_due |= entry->ledger_is_behind;
    persist_all(entry);
    entry->retired = true;
    pthread_mutex_unlock(&entry->changing);
}

bool entry_begin_change(struct table *entry, struct error *err)
{
    pthread_mutex_lock(&entry->changing);
    if (!entry->retired)
        return true;
    pthread_mutex_unlock(&entry->changing);
    return error_set(err, ERROR_TABLE_NOT_FOUND, "the table %s has been removed",
                     QUOTED(text_of(entry->name)));
}

void entry_poll_by(struct table *entry, int64_t due)
{
    entry->poll_at = earlier_of(entry->poll_at, due);
    scheduler_hasten(entry->services->scheduler, &entry->job, due);
}

void entry_note_poll(struct table *entry, const struct error *failure, const char *waiting)
{
    entry->checked_at = timestamp_now();
    entry->awaited_until = 0;
    entry->progress.began_at = 0;
    entry->polling_since = 0;
    if (failure) {
        entry->error = *failure;
    } else {
        entry->error.code = ERROR_NONE;
        entry->good_poll_at = entry->checked_at;
    }
    if (entry->error.code != ERROR_HELD_BACK)
        entry->held[0] = '\0';
    if (waiting[0] || entry->waiting[0])
        snprintf(entry->waiting, sizeof entry->waiting, "%s", waiting);
    entry->waiting_since = waiting[0] ? entry->waiting_since ?: entry->checked_at : 0;
}

struct table *table_hold(struct table *entry)
{
    atomic_fetch_add_explicit(&entry->holders, 1, memory_order_relaxed);
    return entry;
}

void table_release(struct table *entry)
{
    if (entry && atomic_fetch_sub(&entry->holders, 1) == 1)
        epochs_defer_free(&entry->services->epochs, &entry->garbage);
}

struct version *table_serving(const struct table *entry)
{
    struct version_image *image = entry->serving;
    return image ? &image->version : NULL;
}

struct traffic *table_traffic(struct table *entry, unsigned loop)
{
    return &entry->traffic[loop];
}
