/* Which old versions stay, in memory and on disk. */
#include <stdlib.h>

#include "daemon/base/log.h"
#include "daemon/state/snapshot.h"
#include "daemon/versions/private.h"
#include "proto/timestamp.h"

enum {
    IN_USE_MS = 60 * 60 * 1000,           /* asked for this recently, it goes after the others */
    RUNNING_MS = 5 * 60 * 1000,           /* asked for this recently, a job may be running on it */
    MAPPED_MS = 60 * 1000,                /* how long an image stays open after it was asked for */
    UNSAVED_PREVIOUS_MS = 10 * 60 * 1000, /* how long the previous version may take up memory */
    LONGEST_TIMELINE = 50000,             /* what is known of each version takes memory */
    AUDIT_MS_PER_TABLE = 10,
    BUILD_ROOM_FACTOR = 4, /* a build on disk takes about so many times its packed result */
    REST_FACTOR = 50,
};

/*
 * When room is short, versions are dropped in the order of their ranks, lowest first. Most have as
 * their rank the moment when they stopped serving. These ranks lie above all such moments.
 */
#define RANK_IN_USE (INT64_MAX / 2) /* plus the moment when it was asked for */
#define RANK_RUNNING (INT64_MAX - 2)
#define RANK_PREVIOUS (INT64_MAX - 1)
#define RANK_NOT_OLD INT64_MAX

enum drop_rule { DROP_EXPIRED, DROP_OVER_BUDGET, DROP_UNSAVED, DROP_ALL };

/* One pass over a table's versions. */
struct retention_pass {
    enum drop_rule rule;
    int64_t cutoff; /* a moment at which versions stopped serving, or a rank */
    int64_t now;    /* trusted */
    const struct version_info *previous;
    const struct version_info *running; /* the old version that was asked for last, if lately */
};

static bool is_old(const struct versions *versions, const struct version_info *info)
{
    const struct history *history = &versions->history;
    bool any_may_be_pinned = history->pin_is_unknown && versions->folder;
    return !any_may_be_pinned && info != versions->current && info != history->newest &&
           info != history->pinned && info != history->dormant_pin && info != history->held &&
           info != history_current(history);
}

static struct retention_pass begin_pass(struct versions *versions, enum drop_rule rule,
                                        int64_t cutoff)
{
    const struct history *history = &versions->history;
    struct retention_pass pass = {rule, cutoff, read_clock(versions).trusted,
                                  history_previous(history), NULL};
    int64_t asked_at = pass.now - RUNNING_MS;
    for (size_t i = 0; rule == DROP_OVER_BUDGET && i < history->count; i++) {
        const struct version_info *info = history->infos[i];
        if (info->asked_at > asked_at && info->saved && is_old(versions, info)) {
            asked_at = info->asked_at;
            pass.running = info;
        }
    }
    return pass;
}

static int64_t rank_of(const struct retention_pass *pass, const struct version_info *info)
{
    if (info == pass->previous)
        return RANK_PREVIOUS;
    if (info == pass->running)
        return RANK_RUNNING;
    if (info->asked_at > pass->now - IN_USE_MS)
        return RANK_IN_USE + earlier_of(info->asked_at, pass->now);
    return later_of(1, earlier_of(info->left_at, RANK_IN_USE));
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
        return info->saved && rank_of(pass, info) <= pass->cutoff;
    case DROP_UNSAVED:
        return !info->saved && !info->foreign;
    case DROP_ALL:
        break;
    }
    return true;
}

bool retention_is_cut_short(struct versions *versions)
{
    int64_t moment = versions->history.cut_short_at;
    return moment && moment >= read_clock(versions).trusted - versions->settings->history_ms;
}

static void note_cut_short(struct versions *versions, int64_t left_at, const char *limit)
{
    bool was_cut_short = retention_is_cut_short(versions);
    versions->history.cut_short_at = later_of(versions->history.cut_short_at, left_at);
    versions->ledger_is_due = true;
    if (!was_cut_short && retention_is_cut_short(versions))
        log_event(LEVEL_WARNING, versions->name,
                  "old versions go sooner than `history` says, because of %s", limit);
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
        unsigned entry = versions->drop_count++ % REMEMBERED_DROPS;
        memcpy(versions->drops[entry].id, info->id, sizeof info->id);
        versions->drops[entry].at = monotonic_ms();
        if (rule == DROP_OVER_BUDGET)
            note_cut_short(versions, info->left_at, versions->repository->limit);
        info->saved = info->foreign = false;
        info_close(info);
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
    history_sweep(history);
    disk_tell_soon(versions);
    return layers_remove_unlisted(versions, err) && removed;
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
    if (history->length > LONGEST_TIMELINE) {
        cutoff = later_of(cutoff, history->timeline[history->length - LONGEST_TIMELINE].from);
        note_cut_short(versions, history->timeline[0].until, "the limit of 50,000 periods");
    }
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
    int64_t now = read_clock(versions).trusted;
    int64_t cutoff = cut_timeline(versions, now);
    for (struct version_info *info = LIST_FIRST(&versions->open), *next; info; info = next) {
        next = LIST_NEXT(info, open_link);
        if ((info->saved || info->foreign) && info != versions->current &&
            info != history->newest && now - info->asked_at > MAPPED_MS)
            info_close(info);
    }
    layers_close_unused(versions);
    if (history->count > 1)
        drop_or_warn(versions, DROP_EXPIRED, cutoff);
    /* The more tables there are, the less often each looks at its files. */
    if (versions->audit_at <= monotonic_ms()) {
        versions->audit_at =
            monotonic_ms() + AUDIT_MS_PER_TABLE * (int64_t)versions->repository->table_count;
        damage_audit(versions);
    }
    change_end(versions);
}

struct drop_candidate {
    int64_t rank;
    uint64_t bytes; /* that are free once it and all of a lower rank are gone */
};

/* Lists a table's old versions. A layer counts for the last version that needs it. */
static void weigh(struct versions *versions, struct buffer *candidates)
{
    const struct history *history = &versions->history;
    struct retention_pass pass = begin_pass(versions, DROP_OVER_BUDGET, NEVER);
    for (size_t i = 0; i < history->count; i++) {
        const struct version_info *info = history->infos[i];
        int64_t rank = is_old(versions, info) ? rank_of(&pass, info) : RANK_NOT_OLD;
        for (size_t j = 0; j < info->files.count; j++)
            info->files.layers[j]->rank = later_of(info->files.layers[j]->rank, rank);
    }
    for (size_t i = 0; i < history->count; i++) {
        const struct version_info *info = history->infos[i];
        struct drop_candidate candidate = {
            is_old(versions, info) ? rank_of(&pass, info) : RANK_NOT_OLD,
            info->files.snapshot.size,
        };
        for (size_t j = 0; j < info->files.count; j++) {
            struct layer_file *file = info->files.layers[j];
            if (file->rank == candidate.rank) {
                candidate.bytes += file->identity.name.size;
                file->rank = 0;
            }
        }
        if (candidate.rank != RANK_NOT_OLD)
            buffer_append(candidates, &candidate, sizeof candidate);
    }
}

static int compare_ranks(const void *a, const void *b)
{
    int64_t first = ((const struct drop_candidate *)a)->rank;
    int64_t second = ((const struct drop_candidate *)b)->rank;
    return (first > second) - (first < second);
}

/* The rank up to which old versions have to go; 0 if none. A running job's version may pass the
 * budget, but it gives way to a shortage on the disk. */
static int64_t cutoff_for(struct buffer list, uint64_t budget, uint64_t shortage)
{
    struct drop_candidate *candidates = (struct drop_candidate *)list.data;
    size_t count = list.failed ? 0 : list.size / sizeof *candidates;
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += candidates[i].bytes;
    if (!count || (total <= budget && !shortage))
        return 0;
    qsort(candidates, count, sizeof *candidates, compare_ranks);
    int64_t cutoff = 0;
    for (uint64_t i = 0, freed = 0; i < count; freed += candidates[i++].bytes) {
        int64_t rank = candidates[i].rank;
        if (!(total - freed > budget && rank < RANK_RUNNING) &&
            !(freed < shortage && rank < RANK_PREVIOUS))
            break;
        cutoff = rank;
    }
    return cutoff;
}

static int64_t find_cutoff(struct repository *repository, uint64_t needed)
{
    struct versions *versions;
    uint64_t stored = 0;
    LIST_FOREACH (versions, &repository->tables, link) {
        lock_take(&versions->lock);
        stored += versions->history.count > 1 ? versions->history.inventory.bytes : 0;
        lock_release(&versions->lock);
    }
    uint64_t budget = repository->budget;
    uint64_t shortage = stored ? state_dir_shortage(repository->state, needed) : 0;
    if (stored <= budget && !shortage)
        return 0;
    struct buffer candidates = {0};
    LIST_FOREACH (versions, &repository->tables, link) {
        lock_take(&versions->lock);
        weigh(versions, &candidates);
        lock_release(&versions->lock);
    }
    int64_t cutoff = cutoff_for(candidates, budget, shortage);
    buffer_free(&candidates);
    repository->limit = shortage ? "a lack of room on the disk" : "history_bytes";
    return cutoff;
}

/*
 * Weighing visits every version, so doing it for each save would make the cost of many changes
 * quadratic. Unless the disk is short of room, saves therefore skip it until REST_FACTOR times its
 * last duration has passed.
 */
static void enforce_room(struct repository *repository, uint64_t needed)
{
    INVARIANT(lock_is_held(&repository->lock));
    int64_t began_at = monotonic_ns();
    int64_t cutoff = find_cutoff(repository, needed);
    repository->rested_at = began_at + (monotonic_ns() - began_at) * REST_FACTOR;
    struct versions *versions;
    LIST_FOREACH (versions, &repository->tables, link) {
        if (cutoff && change_if_idle(versions)) {
            drop_or_warn(versions, DROP_OVER_BUDGET, cutoff);
            change_end(versions);
        }
    }
}

void retention_run(struct repository *repository)
{
    struct versions *versions;
    LIST_FOREACH (versions, &repository->tables, link)
        expire(versions);
    enforce_room(repository, 0);
}

/* Versions that cannot be saved must not pile up in memory until the next round. */
static void expire_unsaved(struct versions *versions)
{
    if (!change_if_idle(versions))
        return;
    if (!versions->folder || versions->failed_saves)
        drop_or_warn(versions, DROP_EXPIRED, 1);
    change_end(versions);
}

void retention_make_room(struct versions *versions, uint64_t needed)
{
    struct repository *repository = versions->repository;
    expire_unsaved(versions);
    if (state_dir_shortage(repository->state, needed))
        lock_take(&repository->lock);
    else if (monotonic_ns() < repository->rested_at || !lock_try(&repository->lock))
        return;
    enforce_room(repository, needed);
    lock_release(&repository->lock);
}

void versions_shed_memory(struct versions *versions)
{
    if (!change_begin(versions, &(struct error){0}))
        return;
    versions->history.held = NULL;
    drop_or_warn(versions, DROP_UNSAVED, 0);
    layers_relocate(versions, true);
    change_end(versions);
}

void versions_shed_disk(struct versions *versions)
{
    lock_take(&versions->lock);
    uint64_t size = versions->history.newest ? versions->history.newest->bytes : 0;
    lock_release(&versions->lock);
    retention_make_room(versions, BUILD_ROOM_FACTOR * size);
}

/* The layers under a version's top one hold what it has changed or deleted. */
static bool erase_hidden_values(struct versions *versions, struct error *err)
{
    const struct history *history = &versions->history;
    for (size_t i = 0; i < history->count; i++) {
        struct version_info *info = history->infos[i];
        if (!versions->settings->follow && !merge_whole(versions, info, err))
            return error_wrap(err, "the files of version %s still hold old values", info->id);
        if (!info->saved && !info->foreign && info->files.snapshot.size &&
            !disk_remove_snapshot(versions, info, err))
            return false;
    }
    return layers_remove_unlisted(versions, err);
}

bool versions_erase(struct versions *versions, struct error *err)
{
    if (!change_begin(versions, err))
        return false;
    struct history *history = &versions->history;
    /* A crash from here on must find the serving version, as there will be no other. */
    disk_save_all(versions);
    history_cut(history, history->length ? history->length - 1 : 0);
    history->cut_short_at = 0;
    /* Writing the ledger, and with it the previous one, also makes the removals durable. */
    versions->ledger.previous_agrees = false;
    bool erased = drop_versions(versions, DROP_ALL, 0, err) && erase_hidden_values(versions, err) &&
                  (!versions->has_ledger || disk_write_ledger(versions, err));
    merge_review(versions);
    change_end(versions);
    return erased;
}
