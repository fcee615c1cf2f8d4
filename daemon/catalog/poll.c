#include "daemon/catalog/poll.h"

#include <stdio.h>
#include <stdlib.h>

#include "daemon/base/log.h"
#include "daemon/catalog/pace.h"
#include "daemon/catalog/persist.h"
#include "daemon/catalog/publish.h"
#include "daemon/catalog/restore.h"
#include "daemon/catalog/retention.h"
#include "proto/timestamp.h"

/* Each holds a thread of the server until its poll ends, even if its client has given up. The
 * other threads are left for statuses, health and lookups on disk. */
enum { MOST_WAITING_RELOADS = 128 };

struct poll {
    struct load_order order;
    char base[VERSION_ID_SIZE];
    bool is_reload;
};

static void forget_refusal(struct poller *poller)
{
    free(poller->refused_mark);
    poller->refused_mark = NULL;
}

void poller_close(struct poller *poller)
{
    if (poller->source)
        source_close(poller->source);
    if (poller->settings)
        table_settings_release(poller->settings);
    poller->source = NULL;
    poller->settings = NULL;
    poller->setbacks = 0;
    forget_refusal(poller);
}

/* Takes over the reference. */
static void use_settings(struct poller *poller, struct table_settings *settings)
{
    if (settings == poller->settings) {
        table_settings_release(settings);
        return;
    }
    if (!poller->settings ||
        !digest_equal(poller->settings->digests.whole, settings->digests.whole))
        poller->has_loaded = false;
    poller_close(poller);
    poller->settings = settings;
}

/* The settings to poll under, held; NULL if no poll is due. */
static struct table_settings *begin_poll(struct table *entry, struct poll *poll)
{
    struct table_settings *settings = NULL;
    int64_t now = monotonic_ms();
    pthread_mutex_lock(&entry->lock);
    if (!entry->stopping && entry->poll_at <= now) {
        settings = table_settings_hold(entry->settings);
        entry->cancelled = false;
        entry->poll_at = NEVER;
        entry->polls_begun++;
        entry->polling_since = timestamp_now();
        poll->order.urgent = entry->demanded;
        entry->demanded_at = entry->demanded ? now : entry->demanded_at;
        entry->demanded = false;
        for (const struct waiter *waiter = LIST_FIRST(&entry->waiters); waiter;
             waiter = LIST_NEXT(waiter, link)) {
            if (entry_is_polling_for(entry, waiter)) {
                poll->is_reload = poll->order.urgent = true;
                poll->order.clean |= waiter->request->clean;
            }
        }
    }
    pthread_mutex_unlock(&entry->lock);
    return settings;
}

/* Tells the source what the table has, unless it would need that sent again. Only this job changes
 * the mark, so it needs no copy. */
static void start_from_newest(struct table *entry, struct poll *poll)
{
    const struct history *history = &entry->history;
    const struct settings_digests *digests = &poll->order.settings->digests;
    pthread_mutex_lock(&entry->lock);
    const struct kept *newest = history->newest;
    bool has_it =
        newest && !entry->outdated && !poll->order.clean &&
        digest_equal(newest->binding, digests->binding) &&
        digest_equal(history->reading, digests->reading) &&
        (history_is_pinned(history) ? kept_is_available(newest) : newest == entry->current);
    poll->order.known_cursor = has_it ? history->mark : NULL;
    poll->order.former_cursor =
        newest && kept_has_lineage(newest, poll->order.settings) ? history->mark : NULL;
    poll->order.base = has_it ? memcpy(poll->base, newest->id, sizeof poll->base) : NULL;
    pthread_mutex_unlock(&entry->lock);
}

static enum fetch_result fetch(struct table *entry, struct poll *poll, struct loaded *loaded,
                               struct error *err)
{
    struct poller *poller = &entry->poller;
    if (!poller->source && !(poller->source = source_open(&poller->settings->source, err)))
        return FETCH_FAILED;
    poll->order.source = poller->source;
    if (poller->refused_mark && !poll->is_reload && monotonic_ms() < poller->refused_until) {
        poll->order.known_cursor = poller->refused_mark;
        enum fetch_result result = load_run(entry, &poll->order, loaded, err);
        if (!loaded->lacked_base)
            return result;
        loaded_free(loaded);
    }
    forget_refusal(poller);
    start_from_newest(entry, poll);
    return load_run(entry, &poll->order, loaded, err);
}

static void remember_refusal(struct table *entry, struct loaded *loaded, const struct error *err)
{
    struct poller *poller = &entry->poller;
    bool may_pass = err->code == ERROR_OUT_OF_MEMORY || err->code == ERROR_DISK ||
                    err->code == ERROR_VERSION_GONE;
    forget_refusal(poller);
    poller->refused_mark = loaded->fetch.cursor;
    loaded->fetch.cursor = NULL;
    poller->refusal = *err;
    poller->refused_until = may_pass ? pace_rebuild_at(poller) : NEVER;
    if (err->code == ERROR_OUT_OF_MEMORY)
        retention_shed_memory(entry);
}

static void log_if_changed(struct table *entry, const struct error *failure)
{
    struct digest outcome = failure ? digest_of(text_of(failure->message)) : (struct digest){0};
    if (digest_equal(outcome, entry->poller.logged))
        return;
    entry->poller.logged = outcome;
    if (failure)
        log_event(LEVEL_ERROR, entry->name, "%s", failure->message);
    else
        log_event(LEVEL_INFO, entry->name, "the error has cleared");
}

/* The same bytes, written again, are fresh data as far as max_age goes. */
static void note_touched(struct kept *newest, int64_t modified_at)
{
    if (newest)
        newest->source_modified_at = later_of(newest->source_modified_at, modified_at);
}

static void tell_waiters(struct table *entry)
{
    for (struct waiter *waiter = LIST_FIRST(&entry->waiters); waiter;
         waiter = LIST_NEXT(waiter, link)) {
        const char *wanted = waiter->request->version;
        if (wanted && entry->history.newest && entry_is_polling_for(entry, waiter))
            waiter->got_its_version |= strcmp(wanted, entry->history.newest->id) == 0;
    }
}

/* `failure` is this poll's own, or NULL. */
static void report(struct table *entry, const struct loaded *loaded, enum fetch_result result,
                   const struct error *failure)
{
    struct poller *poller = &entry->poller;
    const char *waiting = loaded->fetch.waiting;
    /* A writer at work is no fault. If it never rests, the waiting will degrade health. */
    if (failure && failure->code == ERROR_SOURCE_CHANGED && entry->serving) {
        waiting = "the source changed while it was being read";
        failure = NULL;
    }
    const struct error *standing = failure                ? failure
                                   : poller->refused_mark ? &poller->refusal
                                                          : fetch_flaw(&loaded->fetch);
    log_if_changed(entry, standing);

    pthread_mutex_lock(&entry->lock);
    entry_note_poll(entry, standing, waiting);
    if (standing && standing->code == ERROR_HELD_BACK)
        memcpy(entry->held, poller->refused_id, sizeof entry->held);
    if (!failure && !poller->refused_mark)
        entry->history.held = NULL;
    entry->failures += failure != NULL;
    entry->poll_at = earlier_of(entry->poll_at, pace_next_poll(poller, result, loaded));
    if (result == FETCH_UNCHANGED && !poller->refused_mark)
        note_touched(entry->history.newest, loaded->fetch.modified_at);
    tell_waiters(entry);
    pthread_mutex_unlock(&entry->lock);
}

/* False if the poll was cancelled. `*bytes` is the size of an image that it has built. */
static bool run_poll(struct table *entry, struct poll *poll, uint64_t *bytes)
{
    struct poller *poller = &entry->poller;
    struct loaded loaded = {0};
    struct error err;
    err.code = ERROR_NONE;
    restore_resume(entry);
    enum fetch_result result = fetch(entry, poll, &loaded, &err);
    if (result == FETCH_DONE && publish_loaded(entry, poller->settings, &loaded, &err)) {
        forget_refusal(poller);
        *bytes = loaded.image->bytes.size;
    } else if (result == FETCH_DONE) {
        result = FETCH_FAILED;
        loaded.refused = true;
        memcpy(poller->refused_id, loaded.image->version.id, sizeof poller->refused_id);
        *bytes = err.code == ERROR_HELD_BACK ? loaded.image->bytes.size : 0;
    }
    if (result == FETCH_UNCHANGED && !poller->refused_mark && entry->unconfirmed) {
        pthread_mutex_lock(&entry->changing);
        publish_confirm(entry, true);
        pthread_mutex_unlock(&entry->changing);
    }
    bool counts = result != FETCH_FAILED || !entry->cancelled;
    if (counts) {
        if (loaded.refused)
            remember_refusal(entry, &loaded, &err);
        restore_fall_back(entry);
        report(entry, &loaded, result, result == FETCH_FAILED ? &err : NULL);
    }
    entry->progress.began_at = 0;
    loaded_free(&loaded);
    return counts;
}

static void save_if_due(struct table *entry, uint64_t bytes)
{
    pthread_mutex_lock(&entry->lock);
    bool is_due = entry->save_at <= monotonic_ms();
    bool may_crowd = entry->history.kept_count > 1;
    pthread_mutex_unlock(&entry->lock);
    if (bytes && (may_crowd || state_dir_shortage(&entry->services->state, bytes)))
        entry->services->make_room(entry->services, is_due ? bytes : 0);
    if (is_due) {
        pthread_mutex_lock(&entry->changing);
        persist_all(entry);
        pthread_mutex_unlock(&entry->changing);
    }
}

int64_t poll_run(struct job *job)
{
    struct table *entry = CONTAINER_OF(job, struct table, job);
    struct poll poll = {0};
    uint64_t bytes = 0;
    struct table_settings *settings = begin_poll(entry, &poll);
    if (settings)
        use_settings(&entry->poller, settings);
    poll.order.settings = entry->poller.settings;
    bool has_polled = settings && run_poll(entry, &poll, &bytes);
    save_if_due(entry, bytes);

    pthread_mutex_lock(&entry->lock);
    if (has_polled) {
        entry->polls_ended = entry->polls_begun;
        pthread_cond_broadcast(&entry->poll_ended);
    }
    int64_t due = earlier_of(entry->stopping ? NEVER : entry->poll_at, entry->save_at);
    pthread_mutex_unlock(&entry->lock);
    restore_into_memory(entry);
    return due;
}

static bool await_reload(struct table *entry, const struct reload_request *request,
                         struct error *err)
{
    pthread_mutex_lock(&entry->lock);
    struct waiter waiter = {.request = request, .poll = entry->polls_begun + 1};
    LIST_INSERT_HEAD(&entry->waiters, &waiter, link);
    entry_poll_by(entry, 0);
    while (entry->polls_ended < waiter.poll && !entry->stopping)
        pthread_cond_wait(&entry->poll_ended, &entry->lock);
    bool has_ended = entry->polls_ended >= waiter.poll;
    LIST_REMOVE(&waiter, link);
    pthread_mutex_unlock(&entry->lock);

    if (!has_ended)
        return error_set(err, ERROR_CANCELLED, "the table was removed, or the daemon is stopping");
    if (request->force && request->version && !waiter.got_its_version)
        return error_set(err, ERROR_CONFLICT,
                         "the source does not give version %s now, so nothing was forced; the "
                         "table's status says what it gave",
                         QUOTED(text_of(request->version)));
    return true;
}

bool table_reload(struct table *entry, const struct reload_request *request, struct error *err)
{
    atomic_uint *waiting = &entry->services->waiting_reloads;
    bool reloaded = atomic_fetch_add(waiting, 1) < MOST_WAITING_RELOADS
                        ? await_reload(entry, request, err)
                        : error_set(err, ERROR_OVERLOADED,
                                    "%d reloads are waiting for their polls already: try again",
                                    MOST_WAITING_RELOADS);
    atomic_fetch_sub(waiting, 1);
    return reloaded;
}
