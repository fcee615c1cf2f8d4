/* Which old versions stay, in memory and on disk. */
#include <stdlib.h>

#include "daemon/base/log.h"
#include "daemon/state/snapshot.h"
#include "daemon/versions/private.h"
#include "proto/timestamp.h"

enum {
    IN_USE_MS = 60 * 60 * 1000,           /* asked for this recently, it is spared by the budget */
    MAPPED_MS = 60 * 1000,                /* how long an image stays open after it was asked for */
    UNSAVED_PREVIOUS_MS = 10 * 60 * 1000, /* how long the previous version may take up memory */
    LONGEST_TIMELINE = 50000,             /* the ledger is written whole at each swap */
    REST_FACTOR = 50,
};

enum drop_rule { DROP_EXPIRED, DROP_OVER_BUDGET, DROP_UNSAVED, DROP_ALL };

/* One pass over a table's versions. */
struct retention_pass {
    enum drop_rule rule;
    int64_t cutoff; /* a moment at which versions stopped serving */
    int64_t now;
    const struct version_info *previous;
};

static struct retention_pass begin_pass(const struct versions *versions, enum drop_rule rule,
                                        int64_t cutoff)
{
    return (struct retention_pass){rule, cutoff, timestamp_now(),
                                   history_previous(&versions->history)};
}

static bool is_old(const struct versions *versions, const struct version_info *info)
{
    const struct history *history = &versions->history;
    bool any_may_be_pinned = history->pin_is_unknown && versions->folder;
    return !any_may_be_pinned && info != versions->current && info != history->newest &&
           info != history->pinned && info != history->dormant_pin && info != history->held &&
           info != history_current(history);
}

static bool has_expired(const struct retention_pass *pass, const struct version_info *info)
{
    if (info->left_at < pass->cutoff || !info->left_at)
        return true;
    if (info->saved || info->foreign)
        return false;
    if (info->open && info == pass->previous)
        return pass->now - later_of(info->left_at, info->asked_at) > UNSAVED_PREVIOUS_MS;
    return !info->open || pass->now - info->asked_at > MAPPED_MS;
}

static bool must_go(const struct retention_pass *pass, const struct version_info *info)
{
    switch (pass->rule) {
    case DROP_EXPIRED:
        return has_expired(pass, info);
    case DROP_OVER_BUDGET:
        return info->saved && info != pass->previous && pass->now - info->asked_at > IN_USE_MS &&
               info->left_at <= pass->cutoff;
    case DROP_UNSAVED:
        return !info->saved && !info->foreign;
    case DROP_ALL:
        break;
    }
    return true;
}

/* The ledger can wait: a version without a snapshot is forgotten at the next start. */
static bool drop_versions(struct versions *versions, enum drop_rule rule, int64_t cutoff,
                          struct error *err)
{
    INVARIANT(is_changing(versions));
    struct history *history = &versions->history;
    struct retention_pass pass = begin_pass(versions, rule, cutoff);
    bool any = false;
    for (size_t i = 0; i < history->count; i++) {
        struct version_info *info = history->infos[i];
        info->dropped = is_old(versions, info) && must_go(&pass, info);
        if (!info->dropped)
            continue;
        unsigned place = versions->drop_count++ % REMEMBERED_DROPS;
        memcpy(versions->drops[place].id, info->id, sizeof info->id);
        versions->drops[place].at = monotonic_ms();
        info->saved = false;
        any = true;
    }
    if (!any)
        return true;

    bool removed = true;
    lock_release(&versions->lock);
    for (size_t i = 0; versions->folder && i < history->count; i++)
        if (history->infos[i]->dropped)
            removed &= snapshot_remove(versions->folder, history->infos[i]->id, err);
    lock_take(&versions->lock);
    for (size_t i = 0; i < history->count; i++)
        if (history->infos[i]->dropped)
            version_release(history->infos[i]->open);
    history_sweep(history);
    return removed;
}

static void drop_or_warn(struct versions *versions, enum drop_rule rule, int64_t cutoff)
{
    struct error err;
    if (!drop_versions(versions, rule, cutoff, &err))
        log_event(LEVEL_WARNING, versions->name, "%s", err.message);
}

/* A table that is busy with its disk is left for the next round. */
static bool change_if_idle(struct versions *versions)
{
    if (!lock_try(&versions->changing))
        return false;
    lock_take(&versions->lock);
    return true;
}

/* Returns the moment before which nothing is kept. */
static int64_t cut_timeline(struct versions *versions, int64_t now)
{
    struct history *history = &versions->history;
    int64_t cutoff = now - versions->settings->history_ms;
    if (history->length > LONGEST_TIMELINE)
        cutoff = later_of(cutoff, history->timeline[history->length - LONGEST_TIMELINE].from);
    size_t expired = 0;
    while (expired + 1 < history->length && history->timeline[expired].until < cutoff)
        expired++;
    history_cut(history, expired);
    return cutoff;
}

/* Drops what is too old, and unmaps what nobody has asked for recently. */
static void expire(struct versions *versions)
{
    if (!change_if_idle(versions))
        return;
    const struct history *history = &versions->history;
    int64_t now = timestamp_now();
    int64_t cutoff = cut_timeline(versions, now);
    for (size_t i = 0; i < history->count; i++) {
        struct version_info *info = history->infos[i];
        bool has_file = info->saved || (info->foreign && info != history->newest);
        if (has_file && info != versions->current && now - info->asked_at > MAPPED_MS)
            info_close(info);
    }
    if (history->count > 1)
        drop_or_warn(versions, DROP_EXPIRED, cutoff);
    change_end(versions);
}

struct drop_candidate {
    int64_t left_at;
    uint64_t bytes;
};

/* The bytes of all old versions. It also lists those that may go. */
static uint64_t weigh(struct repository *repository, struct buffer *candidates)
{
    uint64_t bytes = 0;
    struct versions *versions;
    LIST_FOREACH (versions, &repository->tables, link) {
        lock_take(&versions->lock);
        struct retention_pass pass = begin_pass(versions, DROP_OVER_BUDGET, NEVER);
        for (size_t i = 0; i < versions->history.count; i++) {
            const struct version_info *info = versions->history.infos[i];
            if (!info->saved || !is_old(versions, info))
                continue;
            bytes += info->bytes;
            struct drop_candidate candidate = {info->left_at, info->bytes};
            if (must_go(&pass, info))
                buffer_append(candidates, &candidate, sizeof candidate);
        }
        lock_release(&versions->lock);
    }
    return bytes;
}

static int compare_age(const void *a, const void *b)
{
    int64_t first = ((const struct drop_candidate *)a)->left_at;
    int64_t second = ((const struct drop_candidate *)b)->left_at;
    return (first > second) - (first < second);
}

/* The moment up to which old versions have to go to free `excess` bytes; 0 if none can. */
static int64_t cutoff_for(struct buffer list, uint64_t excess)
{
    struct drop_candidate *candidates = (struct drop_candidate *)list.data;
    size_t count = list.failed ? 0 : list.size / sizeof *candidates;
    if (count)
        qsort(candidates, count, sizeof *candidates, compare_age);
    int64_t cutoff = 0;
    for (uint64_t i = 0, freed = 0; i < count && freed < excess; i++) {
        cutoff = candidates[i].left_at;
        freed += candidates[i].bytes;
    }
    return cutoff;
}

void retention_run(struct repository *repository, uint64_t needed)
{
    INVARIANT(lock_is_held(&repository->lock));
    struct versions *versions;
    LIST_FOREACH (versions, &repository->tables, link)
        expire(versions);
    struct buffer candidates = {0};
    uint64_t total = weigh(repository, &candidates);
    uint64_t budget = repository->budget;
    uint64_t excess = total ? state_dir_shortage(repository->state, needed) : 0;
    if (total > budget && total - budget > excess)
        excess = total - budget;
    int64_t cutoff = excess ? cutoff_for(candidates, excess) : 0;
    buffer_free(&candidates);
    LIST_FOREACH (versions, &repository->tables, link) {
        if (cutoff && change_if_idle(versions)) {
            drop_or_warn(versions, DROP_OVER_BUDGET, cutoff);
            change_end(versions);
        }
    }
}

/*
 * A run visits every table, so one for each save would make the cost of many changes quadratic.
 * Unless the disk is short, saves therefore rest far longer between runs than a run takes.
 */
void retention_make_room(struct versions *versions, uint64_t needed)
{
    struct repository *repository = versions->repository;
    expire(versions);
    if (state_dir_shortage(repository->state, needed))
        lock_take(&repository->lock);
    else if (monotonic_ns() < repository->rested_at || !lock_try(&repository->lock))
        return;
    int64_t began_at = monotonic_ns();
    retention_run(repository, needed);
    repository->rested_at = began_at + (monotonic_ns() - began_at) * REST_FACTOR;
    lock_release(&repository->lock);
}

void versions_shed_memory(struct versions *versions)
{
    if (!change_begin(versions, &(struct error){0}))
        return;
    versions->history.held = NULL;
    drop_or_warn(versions, DROP_UNSAVED, 0);
    change_end(versions);
}

bool versions_erase(struct versions *versions, struct error *err)
{
    if (!change_begin(versions, err))
        return false;
    struct history *history = &versions->history;
    history_cut(history, history->length ? history->length - 1 : 0);
    /* Writing the ledger, and with it the previous one, also makes the removals durable. */
    versions->ledger.previous_agrees = false;
    bool erased = drop_versions(versions, DROP_ALL, 0, err) &&
                  (!versions->has_ledger || disk_write_ledger(versions, err));
    change_end(versions);
    return erased;
}
