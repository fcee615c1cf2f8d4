/* Pinning a version and letting it go. The ledger has the change before any client can see it. */
#include "daemon/base/log.h"
#include "daemon/catalog/persist.h"
#include "daemon/catalog/publish.h"
#include "daemon/catalog/recall.h"
#include "proto/timestamp.h"

struct pin_state {
    struct kept *pinned;
    struct kept *dormant;
    bool is_unknown;
};

static void set_pin(struct table *entry, struct pin_state pin, bool swaps)
{
    entry->ledger.previous_agrees = false;
    pthread_mutex_lock(&entry->lock);
    entry->history.pinned = pin.pinned;
    entry->history.dormant_pin = pin.dormant;
    entry->history.pin_is_unknown = pin.is_unknown;
    entry->history.swapping_at = swaps ? timestamp_now() : 0;
    publish_note_pin(entry, timestamp_now());
    pthread_mutex_unlock(&entry->lock);
}

/* Then serves `image` as the version `target`, if there is one. */
static bool change_pin(struct table *entry, struct kept *pinned, struct kept *target,
                       struct version_image *image, struct error *err)
{
    const struct history *history = &entry->history;
    struct pin_state former = {history->pinned, history->dormant_pin, history->pin_is_unknown};
    bool swaps = image && target != entry->current;
    set_pin(entry, (struct pin_state){.pinned = pinned}, swaps);
    bool written = persist_ledger(entry, err);
    if (!written) {
        set_pin(entry, former, false);
    } else if (swaps) {
        publish_swap(entry, target, image);
        persist_soon(entry);
    }
    persist_all(entry);
    return written;
}

/* A version that serves from memory does not notice when its file is deleted. */
static bool ensure_saved(struct table *entry, struct kept *kept, struct error *err)
{
    if (kept->foreign)
        return error_set(err, ERROR_DISK, "the snapshot of version %s is from a newer lookupd",
                         kept->id);
    if (!snapshot_exists(entry->folder, kept->id)) {
        pthread_mutex_lock(&entry->lock);
        kept->saved = false;
        pthread_mutex_unlock(&entry->lock);
    }
    return persist_version(entry, kept, err);
}

static bool pin(struct table *entry, struct text id, struct error *err)
{
    struct kept *kept = history_find(&entry->history, id);
    if (!kept)
        return recall_is_gone(id, err);
    struct version_image *image = publish_prepare(entry, kept, err);
    if (!image)
        return false;
    bool pinned = persist_is_possible(entry, err) && ensure_saved(entry, kept, err) &&
                  change_pin(entry, kept, kept, image, err);
    image_release(image);
    if (!pinned)
        return error_wrap(err, "not pinned, because a pin has to outlast a restart");
    log_event(LEVEL_INFO, entry->name, "pinned to version %s", kept->id);
    return true;
}

static bool unpin(struct table *entry, struct error *err)
{
    struct kept *newest = entry->history.newest;
    struct version_image *image = newest ? publish_prepare(entry, newest, err) : NULL;
    if (newest && !image && err->code != ERROR_VERSION_GONE)
        return false;
    bool unpinned = change_pin(entry, NULL, newest, image, err);
    if (!image) {
        pthread_mutex_lock(&entry->lock);
        entry_poll_by(entry, 0);
        pthread_mutex_unlock(&entry->lock);
    }
    image_release(image);
    if (!unpinned)
        return error_wrap(err, "still pinned");
    log_event(LEVEL_INFO, entry->name, "unpinned; the newest version is %s",
              newest ? newest->id : "yet to load");
    return true;
}

bool table_pin(struct table *entry, struct text id, struct error *err)
{
    if (!entry_begin_change(entry, err))
        return false;
    bool pinned = pin(entry, id, err);
    pthread_mutex_unlock(&entry->changing);
    return pinned;
}

bool table_unpin(struct table *entry, struct error *err)
{
    if (!entry_begin_change(entry, err))
        return false;
    bool unpinned = !history_is_pinned(&entry->history) || unpin(entry, err);
    pthread_mutex_unlock(&entry->changing);
    return unpinned;
}
