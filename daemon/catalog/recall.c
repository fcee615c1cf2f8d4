#include "daemon/catalog/recall.h"

#include "daemon/base/log.h"
#include "daemon/catalog/persist.h"
#include "proto/timestamp.h"

enum {
    DEMAND_INTERVAL_MS = 1000,
    MISS_LIFETIME_MS = 60000,
    CLOCK_SKEW_MS = 60000, /* how far ahead a client's "now" may be */
};

bool recall_is_gone(struct text id, struct error *err)
{
    return error_set(err, ERROR_VERSION_GONE,
                     "version %s is not kept; the table's versions route lists those that are",
                     QUOTED(id));
}

struct version_image *recall_snapshot(struct table *entry, const char *id, enum snapshot_use use,
                                      struct error *err)
{
    struct version_image *image = NULL;
    if (!entry->folder) {
        recall_is_gone(text_of(id), err);
        return NULL;
    }
    enum stored stored =
        snapshot_open(entry->folder, id, use, &entry->services->epochs, &image, err);
    if (stored == STORED_WHOLE || stored == STORED_UNREADABLE)
        return image;

    pthread_mutex_lock(&entry->lock);
    struct kept *kept = history_find(&entry->history, text_of(id));
    bool is_news = kept && kept->saved;
    if (kept) {
        kept->saved = false;
        kept->foreign = stored == STORED_NEWER;
    }
    pthread_mutex_unlock(&entry->lock);
    if (is_news)
        log_event(LEVEL_WARNING, entry->name, "the snapshot of version %s cannot be used: %s", id,
                  err->message);
    if (stored == STORED_NEWER)
        err->code = ERROR_VERSION_GONE;
    else
        recall_is_gone(text_of(id), err);
    return NULL;
}

/* The version's image if it has one by now; else `mapped` becomes it. Held, or NULL. */
static struct version_image *share_image(struct table *entry, const char *id,
                                         struct version_image *mapped)
{
    pthread_mutex_lock(&entry->lock);
    struct kept *kept = history_find(&entry->history, text_of(id));
    if (kept && !kept->image)
        kept->image = image_hold(mapped);
    struct version_image *image = kept ? image_hold(kept->image) : NULL;
    pthread_mutex_unlock(&entry->lock);
    return image;
}

struct version_image *recall_image(struct table *entry, const char *id, struct error *err)
{
    struct version_image *image = share_image(entry, id, NULL);
    if (image)
        return image;
    pthread_mutex_lock(&entry->opening);
    image = share_image(entry, id, NULL);
    struct version_image *mapped =
        image ? NULL : recall_snapshot(entry, id, SNAPSHOT_TO_CONSULT, err);
    if (mapped && !(image = share_image(entry, id, mapped)))
        recall_is_gone(text_of(id), err);
    pthread_mutex_unlock(&entry->opening);
    image_release(mapped);
    return image;
}

static void note_miss(struct table *entry, struct text id, uint64_t poll)
{
    entry->misses[entry->next_miss++ % REMEMBERED_MISSES] =
        (struct miss){.id = digest_of(id).low, .poll = poll, .noted_at = monotonic_ms()};
}

void recall_note_dropped(struct table *entry, const char *id)
{
    note_miss(entry, text_of(id), 0);
}

static const struct miss *find_miss(const struct table *entry, struct text id)
{
    uint64_t wanted = digest_of(id).low;
    int64_t stale = monotonic_ms() - MISS_LIFETIME_MS;
    for (const struct miss *miss = entry->misses; miss < entry->misses + REMEMBERED_MISSES; miss++)
        if (miss->id == wanted && (miss->noted_at > stale || miss->poll > entry->polls_ended))
            return miss;
    return NULL;
}

/* Under `lock`. Another daemon may have given the client a version that this one has yet to see. */
static void explain_unknown(struct table *entry, struct text id, struct error *err)
{
    const struct miss *miss = find_miss(entry, id);
    if (miss && miss->poll <= entry->polls_ended) {
        recall_is_gone(id, err);
        return;
    }
    if (!miss) {
        note_miss(entry, id, entry->polls_begun + 1);
        entry->demanded = true;
        entry_poll_by(entry, entry->demanded_at + DEMAND_INTERVAL_MS);
    }
    error_format(err, ERROR_TABLE_NOT_READY,
                 "version %s is not here; a poll of the source may bring it, so ask again",
                 QUOTED(id));
}

/* Under `lock`, which it releases. */
static struct version *ask_for(struct table *entry, struct kept *kept, struct error *err)
{
    char id[VERSION_ID_SIZE];
    memcpy(id, kept->id, sizeof id);
    persist_note_ask(entry, kept);
    struct version_image *image = image_hold(kept->image);
    pthread_mutex_unlock(&entry->lock);
    if (!image)
        image = recall_image(entry, id, err);
    return image ? &image->version : NULL;
}

struct version *table_version_by_id(struct table *entry, struct text id, struct error *err)
{
    pthread_mutex_lock(&entry->lock);
    struct kept *kept = history_find(&entry->history, id);
    if (kept && kept->incoming)
        error_format(err, ERROR_TABLE_NOT_READY, "version %s is about to serve", kept->id);
    else if (kept_is_available(kept) || (kept && kept->foreign))
        return ask_for(entry, kept, err);
    else
        explain_unknown(entry, id, err);
    pthread_mutex_unlock(&entry->lock);
    return NULL;
}

/* Under `lock`. */
static void explain_uncovered(const struct table *entry, int64_t moment, struct error *err)
{
    const struct history *history = &entry->history;
    char asked[TIMESTAMP_SIZE];
    char start[TIMESTAMP_SIZE];
    timestamp_format(asked, moment);
    if (history->length && moment < history->timeline[0].from)
        error_format(err, ERROR_VERSION_GONE, "%s is before the history, which starts at %s", asked,
                     timestamp_format(start, history->timeline[0].from));
    else if (!entry->current)
        error_format(err, ERROR_TABLE_NOT_READY, "the table %s has not loaded",
                     QUOTED(text_of(entry->name)));
    else if (moment > timestamp_now())
        error_format(err, ERROR_VERSION_GONE, "%s is still to come, so no version has served then",
                     asked);
    else
        error_format(err, ERROR_VERSION_GONE,
                     "no version that is kept served at %s: it has been dropped, or the table was "
                     "not being served",
                     asked);
}

struct version *table_version_at(struct table *entry, int64_t moment, struct error *err)
{
    pthread_mutex_lock(&entry->lock);
    struct kept *kept = history_at(&entry->history, moment);
    if (kept_is_available(kept) && moment <= timestamp_now() + CLOCK_SKEW_MS)
        return ask_for(entry, kept, err);
    explain_uncovered(entry, moment, err);
    pthread_mutex_unlock(&entry->lock);
    return NULL;
}
