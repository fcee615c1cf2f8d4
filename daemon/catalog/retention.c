#include "daemon/catalog/retention.h"

#include <stdlib.h>

#include "daemon/base/files.h"
#include "daemon/base/log.h"
#include "daemon/catalog/persist.h"
#include "daemon/catalog/recall.h"
#include "proto/timestamp.h"

enum {
    IN_USE_MS = 60 * 60 * 1000,           /* asked for this recently, it is spared by the budget */
    MAPPED_MS = 60 * 1000,                /* how long an image stays open after it was asked for */
    UNSAVED_PREVIOUS_MS = 10 * 60 * 1000, /* how long the previous version may take up memory */
    BEHIND_MS = 2000,
    LONGEST_TIMELINE = 50000, /* the ledger is written whole at each swap */
};

/* One pass over a table's versions. */
struct review {
    struct table *entry;
    const struct kept *previous;
    int64_t now;
    int64_t cutoff;
};

/* Runs under `changing` and `lock`. */
typedef bool verdict(const struct review *review, const struct kept *kept);

static struct review review_of(struct table *entry, int64_t cutoff)
{
    return (struct review){entry, history_previous(&entry->history), timestamp_now(), cutoff};
}

static bool is_old(const struct table *entry, const struct kept *kept)
{
    const struct history *history = &entry->history;
    return !history->pin_is_unknown && kept != entry->current && kept != history->newest &&
           kept != history->pinned && kept != history->dormant_pin && kept != history->held &&
           kept != history_current(history);
}

static bool has_expired(const struct review *review, const struct kept *kept)
{
    if (kept->left_at < review->cutoff || !kept->left_at)
        return true;
    if (kept->saved || kept->foreign)
        return false;
    if (!kept->image)
        return true;
    if (kept == review->previous)
        return review->now - later_of(kept->left_at, kept->asked_at) > UNSAVED_PREVIOUS_MS;
    return review->now - kept->asked_at > MAPPED_MS;
}

static bool is_over_budget(const struct review *review, const struct kept *kept)
{
    return kept->saved && kept != review->previous && review->now - kept->asked_at > IN_USE_MS &&
           kept->left_at <= review->cutoff;
}

static bool is_unsaved(const struct review *review, const struct kept *kept)
{
    (void)review;
    return !kept->saved && !kept->foreign;
}

static bool is_any(const struct review *review, const struct kept *kept)
{
    (void)review, (void)kept;
    return true;
}

/* Under `changing`. The ledger can wait: a version without a snapshot is forgotten at start. */
static bool drop_versions(struct table *entry, verdict *must_go, int64_t cutoff, struct error *err)
{
    struct history *history = &entry->history;
    bool any = false;
    pthread_mutex_lock(&entry->lock);
    struct review review = review_of(entry, cutoff);
    for (size_t i = 0; i < history->kept_count; i++) {
        struct kept *kept = history->kept[i];
        kept->doomed = is_old(entry, kept) && must_go(&review, kept);
        if (kept->doomed) {
            kept->saved = false;
            recall_note_dropped(entry, kept->id);
            any = true;
        }
    }
    pthread_mutex_unlock(&entry->lock);
    if (!any)
        return true;

    bool removed = true;
    for (size_t i = 0; entry->folder && i < history->kept_count; i++)
        if (history->kept[i]->doomed)
            removed &= snapshot_remove(entry->folder, history->kept[i]->id, err);
    pthread_mutex_lock(&entry->lock);
    history_sweep(history);
    pthread_mutex_unlock(&entry->lock);
    return removed;
}

static void drop_or_warn(struct table *entry, verdict *must_go, int64_t cutoff)
{
    struct error err;
    if (!drop_versions(entry, must_go, cutoff, &err))
        log_event(LEVEL_WARNING, entry->name, "%s", err.message);
}

/* A table that is busy with its disk is left for the next round. */
static bool try_change(struct table *entry)
{
    if (pthread_mutex_trylock(&entry->changing) != 0)
        return false;
    if (!entry->retired)
        return true;
    pthread_mutex_unlock(&entry->changing);
    return false;
}

/* Under `changing` and `lock`. Returns the moment before which nothing is kept. */
static int64_t cut_timeline(struct table *entry, int64_t now)
{
    struct history *history = &entry->history;
    int64_t cutoff = now - entry->settings->history_ms;
    if (history->length > LONGEST_TIMELINE)
        cutoff = later_of(cutoff, history->timeline[history->length - LONGEST_TIMELINE].from);
    size_t expired = 0;
    while (expired + 1 < history->length && history->timeline[expired].until < cutoff)
        expired++;
    history_cut(history, expired);
    return cutoff;
}

static void expire(struct table *entry)
{
    if (!try_change(entry))
        return;
    int64_t now = timestamp_now();
    pthread_mutex_lock(&entry->lock);
    int64_t cutoff = cut_timeline(entry, now);
    for (size_t i = 0; i < entry->history.kept_count; i++) {
        struct kept *kept = entry->history.kept[i];
        bool has_file = kept->saved || (kept->foreign && kept != entry->history.newest);
        if (kept->image && has_file && kept != entry->current && now - kept->asked_at > MAPPED_MS) {
            version_release(&kept->image->version);
            kept->image = NULL;
        }
    }
    pthread_mutex_unlock(&entry->lock);
    if (entry->history.kept_count > 1)
        drop_or_warn(entry, has_expired, cutoff);
    /* A slow first poll must not stop the heartbeat for the other tables. */
    if (entry->ledger_is_behind && !entry->failed_saves && now - entry->created_at > BEHIND_MS) {
        entry->ledger_is_due = true;
        persist_all(entry);
    }
    pthread_mutex_unlock(&entry->changing);
}

struct candidate {
    int64_t left_at;
    uint64_t bytes;
};

/* The bytes of the table's old versions. Lists those that may go, unless `candidates` is NULL. */
static uint64_t weigh(struct table *entry, struct buffer *candidates)
{
    uint64_t bytes = 0;
    pthread_mutex_lock(&entry->lock);
    struct review review = candidates ? review_of(entry, NEVER) : (struct review){0};
    for (size_t i = 0; i < entry->history.kept_count; i++) {
        const struct kept *kept = entry->history.kept[i];
        if (!kept->saved || !is_old(entry, kept))
            continue;
        bytes += kept->bytes;
        struct candidate candidate = {kept->left_at, kept->bytes};
        if (candidates && is_over_budget(&review, kept))
            buffer_append(candidates, &candidate, sizeof candidate);
    }
    pthread_mutex_unlock(&entry->lock);
    return bytes;
}

static int compare_age(const void *a, const void *b)
{
    int64_t first = ((const struct candidate *)a)->left_at;
    int64_t second = ((const struct candidate *)b)->left_at;
    return (first > second) - (first < second);
}

/* The moment up to which old versions have to go to free `excess` bytes; 0 if none can. */
static int64_t cutoff_for(const struct roster *roster, uint64_t excess)
{
    struct buffer list = {0};
    for (size_t i = 0; i < roster->count; i++)
        weigh(roster->members[i].entry, &list);
    struct candidate *candidates = (struct candidate *)list.data;
    size_t count = list.failed ? 0 : list.size / sizeof *candidates;
    if (count)
        qsort(candidates, count, sizeof *candidates, compare_age);
    int64_t cutoff = 0;
    for (uint64_t i = 0, freed = 0; i < count && freed < excess; i++) {
        cutoff = candidates[i].left_at;
        freed += candidates[i].bytes;
    }
    buffer_free(&list);
    return cutoff;
}

void retention_run(const struct roster *roster, const struct state_dir *state, uint64_t needed)
{
    uint64_t total = 0;
    for (size_t i = 0; i < roster->count; i++) {
        expire(roster->members[i].entry);
        total += weigh(roster->members[i].entry, NULL);
    }
    if (total == 0)
        return;
    uint64_t excess = state_dir_shortage(state, needed);
    uint64_t budget = roster->settings->history_bytes;
    if (total > budget && total - budget > excess)
        excess = total - budget;
    int64_t cutoff = excess ? cutoff_for(roster, excess) : 0;
    for (size_t i = 0; cutoff && i < roster->count; i++) {
        struct table *entry = roster->members[i].entry;
        if (try_change(entry)) {
            drop_or_warn(entry, is_over_budget, cutoff);
            pthread_mutex_unlock(&entry->changing);
        }
    }
}

void retention_shed_memory(struct table *entry)
{
    pthread_mutex_lock(&entry->changing);
    pthread_mutex_lock(&entry->lock);
    entry->history.held = NULL;
    pthread_mutex_unlock(&entry->lock);
    drop_or_warn(entry, is_unsaved, 0);
    pthread_mutex_unlock(&entry->changing);
}

static bool erase_versions(struct table *entry, struct error *err)
{
    struct history *history = &entry->history;
    pthread_mutex_lock(&entry->lock);
    history_cut(history, history->length ? history->length - 1 : 0);
    pthread_mutex_unlock(&entry->lock);
    if (!drop_versions(entry, is_any, 0, err))
        return false;
    entry->ledger.previous_agrees = false;
    /* Writing the ledger also makes the removals beside it durable. */
    return !entry->folder || !entry->has_ledger || persist_ledger(entry, err);
}

bool table_erase_history(struct table *entry, struct error *err)
{
    pthread_mutex_lock(&entry->lock);
    const struct build_kind *kind = build_kind_of(entry->settings->kind);
    pthread_mutex_unlock(&entry->lock);
    bool has_caches = entry->folder && kind->erase_caches;
    if (has_caches)
        pthread_mutex_lock(&entry->loading);
    bool erased = entry_begin_change(entry, err);
    if (erased) {
        const char *work = has_caches ? IN_FOLDER(entry->folder, WORK_FOLDER) : NULL;
        erased = erase_versions(entry, err) &&
                 (!work || (directory_create(work, err) && kind->erase_caches(work, err)));
        pthread_mutex_unlock(&entry->changing);
    }
    if (has_caches)
        pthread_mutex_unlock(&entry->loading);
    if (erased)
        log_event(LEVEL_INFO, entry->name, "its old versions have been erased");
    return erased;
}
