#include "daemon/catalog/poller.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "daemon/catalog/poll.h"
#include "daemon/fleet/manifest.h"
#include "daemon/runtime/lock.h"
#include "proto/timestamp.h"

enum {
    FIRST_POLL_PATIENCE_MS = 5000,
    CONFIGURED_PATIENCE_MS = 1000,
    SEARCH_INTERVAL_MS = 1000,
    SEARCH_LIFETIME_MS = 60000,
    /* A publisher may bring a version at any moment, and asking its place costs little. */
    FOLLOWER_SEARCH_LIFETIME_MS = 2000,
    FETCH_PATIENCE_MS = 5000,
    REMEMBERED_SEARCHES = 64,
    /* Each holds a thread of the server until its poll ends, even if its client has given up. The
     * other threads are left for statuses, health and lookups on disk. */
    MOST_WAITING_CALLS = 128,
};

/* A call of poller_reload. */
struct reload_waiter {
    const struct reload_request *request;
    uint64_t poll; /* the number of the poll that it waits for */
    bool got_its_version;
    LIST_ENTRY(reload_waiter) link;
};

/* A version that a client asked for and the table lacks. That is final once `poll` has ended. */
struct version_search {
    uint64_t id_hash;
    uint64_t poll;
    int64_t began_at;
    char id[VERSION_ID_SIZE]; /* if the poll has yet to fetch it from the publisher's place */
};

struct poller {
    struct poll_context *context;
    struct versions *versions;
    struct job job;
    struct versions_listener listener;
    struct poll_memory memory; /* the job's own */
    struct build_progress progress;
    atomic_bool cancelled;
    _Atomic int64_t awaited_until; /* how long readiness waits for the first poll */
    struct lock building;          /* held for a build, since its caches cannot be erased then */
    bool is_closed;                /* under `building`: the folder is no longer this table's */

    struct lock lock; /* for all below; taken before the lock of the versions */
    pthread_cond_t poll_ended;
    struct table_settings *settings;
    bool stopping;
    char publisher_pin[VERSION_ID_SIZE]; /* as the last poll of a follower found it */
    int64_t poll_at;                     /* monotonic_ms(), like `searched_at` */
    uint64_t polls_begun;
    _Atomic uint64_t polls_ended;
    uint64_t configured_poll; /* the first under these settings */
    LIST_HEAD(, reload_waiter) waiters;

    struct version_search searches[REMEMBERED_SEARCHES];
    unsigned search_count;
    bool has_search; /* the next poll is wanted by a client, which is waiting */
    int64_t searched_at;
    struct error fetch_error; /* why the last such fetch failed, or ERROR_NONE */

    const struct poll *publishing; /* a poll whose version may be serving already, or NULL */
    uint64_t loads_before;         /* the versions' count of loads before that one */
    struct table_status status;    /* only the fields that tell of polls */
};

static void poll_by(struct poller *poller, int64_t due)
{
    INVARIANT(lock_is_held(&poller->lock));
    poller->poll_at = earlier_of(poller->poll_at, due);
    scheduler_hasten(poller->context->scheduler, &poller->job, due);
}

/* Whether the poll in progress is the one that the waiter asked for. */
static bool is_polling_for(const struct poller *poller, const struct reload_waiter *waiter)
{
    return poller->polls_ended < waiter->poll && waiter->poll <= poller->polls_begun;
}

static void note_outcome(struct poller *poller, const struct poll_outcome *outcome)
{
    INVARIANT(lock_is_held(&poller->lock));
    struct table_status *status = &poller->status;
    status->error = outcome->error;
    memcpy(status->held, outcome->held, sizeof status->held);
    memcpy(poller->publisher_pin, outcome->publisher_pin, sizeof poller->publisher_pin);
    memcpy(status->waiting, outcome->waiting, sizeof status->waiting);
    if (outcome->error.code == ERROR_NONE && (outcome->selected[0] || !outcome->waiting[0]))
        memcpy(status->selected, outcome->selected, sizeof status->selected);
    status->checked_at = timestamp_now();
    if (outcome->error.code == ERROR_NONE)
        status->good_poll_at = status->checked_at;
    status->waiting_since = outcome->waiting[0] ? status->waiting_since ?: status->checked_at : 0;
    status->failures += outcome->has_failed;
    status->polling_since = 0;
    poller->publishing = NULL;
    poller->awaited_until = 0;
    poller->progress.began_at = 0;
}

/* The settings to poll under, held; NULL if no poll is due. */
static struct table_settings *begin_poll(struct poller *poller, struct poll *poll)
{
    struct table_settings *settings = NULL;
    int64_t now = monotonic_ms();
    lock_take(&poller->lock);
    if (!poller->stopping && poller->poll_at <= now) {
        settings = table_settings_hold(poller->settings);
        poller->cancelled = false;
        poller->poll_at = NEVER;
        poller->polls_begun++;
        poller->status.polling_since = timestamp_now();
        const struct reload_waiter *waiter;
        LIST_FOREACH (waiter, &poller->waiters, link) {
            poll->is_reload |= is_polling_for(poller, waiter);
            poll->request.clean |= is_polling_for(poller, waiter) && waiter->request->clean;
            poll->followed.is_forced |= is_polling_for(poller, waiter) && waiter->request->force;
        }
        poll->request.fetch.urgent = poll->is_reload || poller->has_search;
        poller->searched_at = poller->has_search ? now : poller->searched_at;
        poller->has_search = false;
    }
    lock_release(&poller->lock);
    return settings;
}

static void publish(struct poller *poller, struct poll *poll)
{
    bool forced = false;
    const struct reload_waiter *waiter;
    lock_take(&poller->lock);
    LIST_FOREACH (waiter, &poller->waiters, link) {
        const struct reload_request *request = waiter->request;
        forced |= is_polling_for(poller, waiter) && request->force &&
                  (!request->version || strcmp(request->version, poll->built.id) == 0);
    }
    poller->publishing = poll;
    poller->loads_before = versions_load_count(poller->versions);
    /* With no older version to mistake for it, the table is ready as soon as this one serves. */
    if (!versions_serving(poller->versions))
        poller->awaited_until = 0;
    lock_release(&poller->lock);
    if (!versions_publish(poller->versions, poll->request.settings, &poll->built, forced,
                          &poll->err)) {
        poll->result = FETCH_FAILED;
        poll->built.refused = true;
    }
}

static void tell_waiters(struct poller *poller)
{
    struct reload_waiter *waiter;
    LIST_FOREACH (waiter, &poller->waiters, link)
        if (is_polling_for(poller, waiter) && waiter->request->version)
            waiter->got_its_version |=
                versions_is_newest(poller->versions, waiter->request->version);
}

/* False if the poll was cancelled, and so does not count. */
static bool run_poll(struct poller *poller, struct poll *poll)
{
    versions_resume(poller->versions);
    lock_take(&poller->building);
    poll_build(&poller->memory, poll);
    lock_release(&poller->building);
    if (poll->result == FETCH_DONE)
        publish(poller, poll);

    struct poll_outcome outcome;
    bool counts = poll->result != FETCH_FAILED || !poller->cancelled;
    int64_t due = counts ? poll_conclude(&poller->memory, poll, &outcome) : NEVER;
    lock_take(&poller->lock);
    if (counts)
        note_outcome(poller, &outcome);
    if (counts && poll->is_reload)
        tell_waiters(poller);
    poller->poll_at = earlier_of(poller->poll_at, due);
    poller->publishing = NULL;
    poller->progress.began_at = 0;
    lock_release(&poller->lock);
    built_free(&poll->built);
    return counts;
}

/* A search is forgotten unless the publisher lacks the version, as only that answer is final. */
static void fetch_searched_versions(struct poller *poller)
{
    lock_take(&poller->lock);
    for (size_t i = 0; i < REMEMBERED_SEARCHES && !poller->cancelled; i++) {
        struct version_search *search = &poller->searches[i];
        struct version_search wanted = *search;
        if (!wanted.id[0] || wanted.poll > poller->polls_begun)
            continue;
        search->id[0] = '\0';
        lock_release(&poller->lock);
        struct error err;
        bool fetched = follower_fetch(poller->memory.follower, wanted.id, &poller->cancelled, &err);
        lock_take(&poller->lock);
        if (fetched)
            poller->searched_at = 0;
        if (!fetched && err.code == ERROR_VERSION_GONE)
            continue;
        poller->fetch_error = fetched ? (struct error){0} : err;
        if (search->id_hash == wanted.id_hash)
            *search = (struct version_search){0};
    }
    lock_release(&poller->lock);
}

static int64_t run_job(struct job *job)
{
    struct poller *poller = CONTAINER_OF(job, struct poller, job);
    struct lease lease = {.slots = &poller->context->slots, .cancelled = &poller->cancelled};
    struct poll poll = {
        .request = {.progress = &poller->progress,
                    .fetch.cancelled = &poller->cancelled,
                    .lease = &lease,
                    .cores = poller->context->cores},
        .versions = poller->versions,
    };
    struct table_settings *settings = begin_poll(poller, &poll);
    if (settings)
        poll_use_settings(&poller->memory, settings);
    bool has_polled = settings && run_poll(poller, &poll);
    /* The slot is given up only now that the version which was replaced has been freed. */
    lease_end(&lease);
    if (has_polled && poller->memory.follower)
        fetch_searched_versions(poller);
    if (poll.is_reload)
        versions_save(poller->versions);

    lock_take(&poller->lock);
    if (has_polled) {
        poller->polls_ended = poller->polls_begun;
        pthread_cond_broadcast(&poller->poll_ended);
    }
    int64_t due = poller->stopping ? NEVER : poller->poll_at;
    lock_release(&poller->lock);
    return due;
}

static void poll_after_loss(struct versions_listener *listener, bool needs_poll)
{
    if (needs_poll)
        poller_poll_soon(CONTAINER_OF(listener, struct poller, listener));
}

struct poller *poller_create(struct poll_context *context, struct versions *versions,
                             struct table_settings *settings, struct error *err)
{
    struct poller *poller = allocate(sizeof *poller, err);
    if (!poller)
        return NULL;
    *poller = (struct poller){
        .context = context,
        .versions = versions,
        .job.run = run_job,
        .listener.notify = poll_after_loss,
        .awaited_until = NEVER,
        .poll_ended = PTHREAD_COND_INITIALIZER,
        .settings = table_settings_hold(settings),
        .configured_poll = 1,
    };
    lock_init(&poller->building);
    lock_init(&poller->lock);
    versions_listen(versions, &poller->listener);
    return poller;
}

void poller_configure(struct poller *poller, struct table_settings *settings)
{
    lock_take(&poller->lock);
    struct table_settings *former = poller->settings;
    poller->settings = table_settings_hold(settings);
    if (poller->awaited_until == NEVER) {
        poller->awaited_until = monotonic_ms() + FIRST_POLL_PATIENCE_MS;
        scheduler_add(poller->context->scheduler, &poller->job);
    } else if (!digest_equal(former->digests.whole, settings->digests.whole)) {
        /* A build that the new settings would make too runs on: it may have taken hours. */
        if (!digest_equal(former->digests.binding, settings->digests.binding))
            poller->cancelled = true;
        poller->configured_poll = poller->polls_begun + 1;
        poll_by(poller, 0);
    }
    lock_release(&poller->lock);
    table_settings_release(former);
}

/* Whether the poll of that number has ended by the deadline. */
static bool await_poll(struct poller *poller, uint64_t number, int64_t deadline)
{
    while (poller->polls_ended < number && !poller->stopping && monotonic_ms() < deadline)
        lock_wait(&poller->lock, &poller->poll_ended, deadline);
    return poller->polls_ended >= number;
}

void poller_await_configured(struct poller *poller)
{
    lock_take(&poller->lock);
    await_poll(poller, poller->configured_poll, monotonic_ms() + CONFIGURED_PATIENCE_MS);
    lock_release(&poller->lock);
}

void poller_stop(struct poller *poller)
{
    lock_take(&poller->lock);
    poller->stopping = true;
    poller->cancelled = true;
    versions_stop(poller->versions);
    pthread_cond_broadcast(&poller->poll_ended);
    lock_release(&poller->lock);
}

void poller_close(struct poller *poller)
{
    scheduler_remove(poller->context->scheduler, &poller->job);
    poll_forget(&poller->memory);
    lock_take(&poller->building);
    poller->is_closed = true;
    lock_release(&poller->building);
}

void poller_free(struct poller *poller)
{
    if (poller)
        table_settings_release(poller->settings);
    free(poller);
}

bool poller_is_awaited(const struct poller *poller, int64_t now)
{
    return now < poller->awaited_until;
}

void poller_poll_soon(struct poller *poller)
{
    lock_take(&poller->lock);
    poll_by(poller, 0);
    lock_release(&poller->lock);
}

static bool await_reload(struct poller *poller, const struct reload_request *request,
                         struct error *err)
{
    lock_take(&poller->lock);
    struct reload_waiter waiter = {.request = request, .poll = poller->polls_begun + 1};
    LIST_INSERT_HEAD(&poller->waiters, &waiter, link);
    poll_by(poller, 0);
    bool has_ended = await_poll(poller, waiter.poll, NEVER);
    LIST_REMOVE(&waiter, link);
    lock_release(&poller->lock);

    if (!has_ended)
        return error_set(err, ERROR_CANCELLED, "the table was removed, or the daemon is stopping");
    if (request->force && request->version && !waiter.got_its_version)
        return error_set(err, ERROR_CONFLICT,
                         "the source does not give version %s now, so nothing was forced; the "
                         "table's status says what it gave",
                         QUOTED(text_of(request->version)));
    return true;
}

bool poller_reload(struct poller *poller, const struct reload_request *request, struct error *err)
{
    atomic_uint *waiting = &poller->context->waiting_calls;
    bool reloaded = atomic_fetch_add(waiting, 1) < MOST_WAITING_CALLS
                        ? await_reload(poller, request, err)
                        : error_set(err, ERROR_OVERLOADED,
                                    "%d reloads are waiting for their polls already: try again",
                                    MOST_WAITING_CALLS);
    atomic_fetch_sub(waiting, 1);
    return reloaded;
}

/* The search that is under way after the first `polls_ended`, or that still counts; or NULL. */
static struct version_search *find_search(struct poller *poller, struct text id,
                                          uint64_t polls_ended)
{
    INVARIANT(lock_is_held(&poller->lock));
    uint64_t id_hash = digest_of(id).low;
    int64_t since = monotonic_ms() -
                    (poller->settings->follow ? FOLLOWER_SEARCH_LIFETIME_MS : SEARCH_LIFETIME_MS);
    for (size_t i = 0; i < REMEMBERED_SEARCHES; i++) {
        struct version_search *search = &poller->searches[i];
        if (search->id_hash == id_hash && (search->poll > polls_ended || search->began_at > since))
            return search;
    }
    return NULL;
}

/* Has a poll look for a version, unless one has lately done so. Gives that poll's number. */
static uint64_t look_for(struct poller *poller, struct text id, uint64_t polls_ended)
{
    struct version_search *search = find_search(poller, id, polls_ended);
    if (!search) {
        search = &poller->searches[poller->search_count++ % REMEMBERED_SEARCHES];
        *search = (struct version_search){
            .id_hash = digest_of(id).low, poller->polls_begun + 1, monotonic_ms()};
        if (poller->settings->follow)
            memcpy(search->id, id.data, id.size);
        poller->has_search = true;
        poll_by(poller, poller->searched_at + SEARCH_INTERVAL_MS);
    }
    return search->poll;
}

/* Waits a while for a poll to fetch the version. False if the publisher is known to lack it. */
static bool await_fetch(struct poller *poller, struct text id, uint64_t polls_ended)
{
    uint64_t number = look_for(poller, id, polls_ended);
    atomic_uint *waiting = &poller->context->waiting_calls;
    bool may_wait = atomic_fetch_add(waiting, 1) < MOST_WAITING_CALLS;
    bool has_ended = await_poll(poller, number, may_wait ? monotonic_ms() + FETCH_PATIENCE_MS : 0);
    atomic_fetch_sub(waiting, 1);
    return !has_ended || !find_search(poller, id, polls_ended);
}

static struct version *find_published(struct poller *poller, struct text id, uint64_t polls_ended,
                                      struct error *err)
{
    lock_take(&poller->lock);
    bool may_come = poller->settings->follow && await_fetch(poller, id, polls_ended);
    struct error cause = poller->fetch_error;
    lock_release(&poller->lock);
    struct version *version = versions_find(poller->versions, id, &(bool){0}, err);
    if (!version && err->code == ERROR_VERSION_GONE && may_come)
        error_format(
            err, ERROR_TABLE_NOT_READY,
            "version %s has yet to be fetched from the publisher's place, so ask again%s%s",
            QUOTED(id), cause.code ? "; the last fetch failed: " : "", cause.message);
    return version;
}

struct version *poller_find_version(struct poller *poller, struct text id, struct error *err)
{
    /* Another daemon may have given the client a version that this one has yet to see. The count
     * is read first, so that a poll which ends in between is not taken to have missed it. */
    uint64_t polls_ended = poller->polls_ended;
    bool is_unknown;
    struct version *version = versions_find(poller->versions, id, &is_unknown, err);
    if (version || err->code != ERROR_VERSION_GONE)
        return version;
    lock_take(&poller->lock);
    bool follows = poller->settings->follow;
    if (!follows && is_unknown && look_for(poller, id, polls_ended) > polls_ended)
        error_format(err, ERROR_TABLE_NOT_READY,
                     "version %s is not here; a poll of the source may bring it, so ask again",
                     QUOTED(id));
    lock_release(&poller->lock);
    return follows && version_id_is_valid(id) ? find_published(poller, id, polls_ended, err) : NULL;
}

bool poller_fetch_version(struct poller *poller, struct text id, struct error *err)
{
    lock_take(&poller->lock);
    bool follows = poller->settings->follow;
    lock_release(&poller->lock);
    struct version *version = follows ? poller_find_version(poller, id, err) : NULL;
    version_release(version);
    return version || !follows;
}

bool poller_erase_caches(struct poller *poller, struct error *err)
{
    lock_take(&poller->lock);
    enum image_kind kind = poller->settings->kind;
    lock_release(&poller->lock);
    const char *folder = versions_folder(poller->versions, &(struct error){0});
    if (!folder || !build_has_caches(kind))
        return true;
    lock_take(&poller->building);
    bool erased = poller->is_closed || build_erase_caches(kind, folder, err);
    lock_release(&poller->building);
    return erased;
}

static struct load_progress describe_progress(const struct build_progress *progress)
{
    int64_t began_at = progress->began_at;
    if (!began_at)
        return (struct load_progress){0};
    return (struct load_progress){
        .running = true,
        .files_done = progress->files_done,
        .files = progress->files,
        .bytes_done = progress->bytes_done,
        .bytes = progress->bytes,
        .lines = progress->lines,
        .seconds = (double)(monotonic_ms() - began_at) / 1000,
    };
}

void poller_describe(struct poller *poller, struct table_status *status, struct error *fault)
{
    lock_take(&poller->lock);
    struct versions_status versions;
    versions_describe(poller->versions, &versions, fault);
    /* Whoever sees the new version must not see the error of the poll before it. */
    if (poller->publishing && versions.loads != poller->loads_before) {
        struct poll_outcome outcome = poll_success(poller->publishing);
        note_outcome(poller, &outcome);
    }
    *status = poller->status;
    status->settings = table_settings_hold(poller->settings);
    status->versions = versions;
    status->pinned_by_publisher = !versions.pinned[0] && poller->publisher_pin[0];
    if (status->pinned_by_publisher)
        memcpy(status->versions.pinned, poller->publisher_pin, sizeof versions.pinned);
    status->progress = describe_progress(&poller->progress);
    lock_release(&poller->lock);
}
