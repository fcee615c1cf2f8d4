#include "daemon/catalog/persist.h"

#include "daemon/base/log.h"
#include "daemon/catalog/ledger.h"
#include "daemon/catalog/snapshot.h"
#include "proto/timestamp.h"

enum {
    FIRST_RETRY_MS = 250,
    MOST_DOUBLINGS = 7,
    ASK_PERIOD_MS = 5 * 60 * 1000, /* a version in steady use causes one write in each */
    ASK_DELAY_MS = 5000,           /* so that one write covers the asks for many versions */
};

bool persist_is_possible(const struct table *entry, struct error *err)
{
    if (!entry->folder)
        *err = entry->services->state.path ? entry->disk_error : entry->services->state.fault;
    return entry->folder;
}

void persist_set_behind(struct table *entry, bool is_behind)
{
    if (is_behind && !entry->ledger_is_behind)
        entry->services->state.ledgers_behind++;
    else if (!is_behind && entry->ledger_is_behind)
        entry->services->state.ledgers_behind--;
    entry->ledger_is_behind = is_behind;
}

bool persist_ledger(struct table *entry, struct error *err)
{
    struct buffer encoded = {0};
    pthread_mutex_lock(&entry->lock);
    ledger_encode(&entry->history, &encoded);
    entry->has_unsaved_asks = false;
    pthread_mutex_unlock(&entry->lock);
    entry->has_ledger = true;
    entry->ledger_is_due = !ledger_write(entry->folder, &encoded, &entry->ledger, err);
    if (entry->ledger_is_due)
        return false;
    persist_set_behind(entry, false);
    if (!entry->outdated)
        ledger_mark_outdated(entry->folder, false);
    return true;
}

bool persist_version(struct table *entry, struct kept *kept, struct error *err)
{
    pthread_mutex_lock(&entry->lock);
    struct version_image *image = kept->saved || kept->foreign ? NULL : image_hold(kept->image);
    pthread_mutex_unlock(&entry->lock);
    if (!image)
        return true;
    bool saved = snapshot_save(entry->folder, image, err);

    struct version_image *idle = NULL;
    pthread_mutex_lock(&entry->lock);
    kept->saved = saved;
    if (saved && kept != entry->current) {
        idle = kept->image;
        kept->image = NULL;
    }
    pthread_mutex_unlock(&entry->lock);
    image_release(idle);
    image_release(image);
    return saved;
}

/* The ledger goes first, so that it lists every snapshot. */
static bool write_what_is_due(struct table *entry, struct error *err)
{
    pthread_mutex_lock(&entry->lock);
    entry->ledger_is_due |= entry->has_unsaved_asks;
    pthread_mutex_unlock(&entry->lock);
    if (entry->ledger_is_due && !persist_ledger(entry, err))
        return false;
    if (entry->current && !persist_version(entry, entry->current, err))
        return false;
    for (size_t i = entry->history.kept_count; i-- > 0;)
        if (!persist_version(entry, entry->history.kept[i], err))
            return false;
    return true;
}

static void save_by(struct table *entry, int64_t due)
{
    pthread_mutex_lock(&entry->lock);
    entry->save_at = due;
    pthread_mutex_unlock(&entry->lock);
    scheduler_hasten(entry->services->scheduler, &entry->job, due);
}

void persist_all(struct table *entry)
{
    if (!entry->folder)
        return;
    struct error outcome;
    int64_t due = NEVER;
    if (write_what_is_due(entry, &outcome)) {
        if (entry->failed_saves)
            log_event(LEVEL_INFO, entry->name, "the state directory is up to date again");
        outcome = (struct error){.code = ERROR_NONE};
        entry->failed_saves = 0;
    } else {
        error_prepend(&outcome, "serving goes on, but a restart needs the source until the state "
                                "directory can be written");
        if (!entry->failed_saves)
            log_event(LEVEL_ERROR, entry->name, "%s", outcome.message);
        due =
            monotonic_ms() + (FIRST_RETRY_MS << earlier_of(entry->failed_saves++, MOST_DOUBLINGS));
    }
    pthread_mutex_lock(&entry->lock);
    entry->disk_error = outcome;
    pthread_mutex_unlock(&entry->lock);
    save_by(entry, due);
}

void persist_soon(struct table *entry)
{
    entry->ledger_is_due = true;
    if (entry->folder)
        save_by(entry, 0);
}

void persist_note_ask(struct table *entry, struct kept *kept)
{
    int64_t before = kept->asked_at;
    kept->asked_at = timestamp_now();
    if (!entry->folder)
        return;
    entry->has_unsaved_asks = true;
    if (before / ASK_PERIOD_MS != kept->asked_at / ASK_PERIOD_MS) {
        entry->save_at = earlier_of(entry->save_at, monotonic_ms() + ASK_DELAY_MS);
        scheduler_hasten(entry->services->scheduler, &entry->job, entry->save_at);
    }
}
