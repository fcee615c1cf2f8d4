#include "daemon/catalog/restore.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/base/log.h"
#include "daemon/catalog/ledger.h"
#include "daemon/catalog/persist.h"
#include "daemon/catalog/publish.h"
#include "proto/timestamp.h"

/* A greater snapshot is checked by the table's own job, while the other tables serve. */
#define GREATEST_AT_START ((uint64_t)2 << 30)
#define ORPHAN_LIFETIME_MS ((int64_t)14 * 24 * 60 * 60 * 1000)

/* Under `lock`. */
static bool is_bound(const struct table *entry, const struct kept *kept)
{
    return digest_equal(kept->binding, entry->settings->digests.binding);
}

/* The version that the last run was serving, if it can serve again as if nothing had happened. */
static struct kept *resumable(struct table *entry)
{
    const struct history *history = &entry->history;
    pthread_mutex_lock(&entry->lock);
    struct kept *kept = history->pinned;
    if (!history_is_pinned(history) && !entry->outdated && history->newest &&
        is_bound(entry, history->newest))
        kept = history->newest;
    if (kept && !kept->saved)
        kept = NULL;
    pthread_mutex_unlock(&entry->lock);
    return kept;
}

static void end_last_run(struct table *entry)
{
    if (!history_current(&entry->history))
        return;
    pthread_mutex_lock(&entry->lock);
    history_end(&entry->history, entry->served_until);
    pthread_mutex_unlock(&entry->lock);
    entry->ledger_is_due = true;
    persist_set_behind(entry, true);
}

static bool serve_snapshot(struct table *entry, struct kept *kept, const char *how)
{
    struct error err;
    struct version_image *image = publish_prepare(entry, kept, &err);
    if (!image) {
        if (err.code != ERROR_VERSION_GONE && entry->polls_ended == 0)
            log_event(LEVEL_WARNING, entry->name, "cannot serve the snapshot of version %s: %s",
                      kept->id, err.message);
        return false;
    }
    entry->ledger_is_due |= history_current(&entry->history) != kept;
    publish_swap(entry, kept, image);
    image_release(image);
    log_event(LEVEL_INFO, entry->name, "serving version %s %s: %" PRIu64 " rows", kept->id, how,
              kept->rows);
    return true;
}

/*
 * A run whose disk took no write leaves no trace, and may have served later versions. So only a
 * pin, which such a run cannot change, is believed at once. Any other snapshot serves as
 * unconfirmed, after a gap in the timeline, until a poll has compared it with the source.
 */
static bool resume_snapshot(struct table *entry, struct kept *kept)
{
    struct history *history = &entry->history;
    if (history->pinned)
        return serve_snapshot(entry, kept, "from its snapshot");
    bool continues = history_current(history) == kept;
    bool was_due = entry->ledger_is_due;
    end_last_run(entry);
    entry->unconfirmed = true;
    if (!serve_snapshot(entry, kept, "from its snapshot")) {
        entry->unconfirmed = false;
        return false;
    }
    pthread_mutex_lock(&entry->lock);
    history->timeline[history->length - 1].resumed = continues;
    pthread_mutex_unlock(&entry->lock);
    /* The first poll usually closes the gap again, so the ledger can wait a moment. */
    if (continues)
        entry->ledger_is_due = was_due;
    return true;
}

/* The ledger keeps a dormant pin until a version has loaded, so a slip in the config is undone by
 * undoing the slip. */
static void review_pin(struct table *entry)
{
    struct history *history = &entry->history;
    pthread_mutex_lock(&entry->lock);
    struct kept *pin = history->pinned ?: history->dormant_pin;
    bool applies = pin && (!history->newest || kept_has_lineage(history->newest, entry->settings) ||
                           digest_equal(pin->lineage, entry->settings->digests.lineage));
    bool lapses = history->pinned && !applies;
    history->pinned = applies ? pin : NULL;
    history->dormant_pin = applies ? NULL : pin;
    pthread_mutex_unlock(&entry->lock);
    if (lapses)
        log_event(LEVEL_WARNING, entry->name,
                  "the pin on version %s was set for another source or key, and does not apply",
                  pin->id);
}

void restore_resume(struct table *entry)
{
    if (entry->serving)
        return;
    pthread_mutex_lock(&entry->changing);
    if (entry->history.dormant_pin)
        review_pin(entry);
    struct kept *kept = entry->current ? NULL : resumable(entry);
    if (!entry->current && !(kept && resume_snapshot(entry, kept)))
        end_last_run(entry);
    if (entry->ledger_is_due)
        persist_soon(entry);
    pthread_mutex_unlock(&entry->changing);
}

void restore_fall_back(struct table *entry)
{
    if (entry->serving)
        return;
    const struct history *history = &entry->history;
    pthread_mutex_lock(&entry->changing);
    for (size_t i = history->length; i-- > 0 && !entry->current && !history_is_pinned(history);) {
        struct kept *kept = history->timeline[i].version;
        pthread_mutex_lock(&entry->lock);
        bool is_candidate = kept->saved && is_bound(entry, kept);
        pthread_mutex_unlock(&entry->lock);
        if (is_candidate && serve_snapshot(entry, kept, "as stale, until the source gives another"))
            persist_soon(entry);
    }
    pthread_mutex_unlock(&entry->changing);
}

/* The size of the serving image if it is a mapping that event loops read, else 0. */
static uint64_t mapped_bytes(struct table *entry)
{
    pthread_mutex_lock(&entry->lock);
    const struct version_image *serving = entry->serving;
    uint64_t bytes = serving && !entry->stopping ? serving->charged : 0;
    pthread_mutex_unlock(&entry->lock);
    return bytes;
}

void restore_into_memory(struct table *entry)
{
    uint64_t bytes = mapped_bytes(entry);
    if (!bytes)
        return;
    struct error ignored;
    struct lease lease = {.slots = &entry->services->slots, .cancelled = &entry->cancelled};
    lease_resume(&lease);
    if (lease_advance(&lease, bytes, &ignored)) {
        pthread_mutex_lock(&entry->changing);
        struct version_image *copy =
            mapped_bytes(entry) ? image_copy(entry->serving, &ignored) : NULL;
        if (copy)
            publish_swap(entry, entry->current, copy);
        pthread_mutex_unlock(&entry->changing);
        image_release(copy);
    }
    lease_end(&lease);
}

/* Format 1 had one digest for all settings. Where it fits the present ones, it tells the rest. */
static void migrate_bindings(struct table *entry)
{
    const struct settings_digests *digests = &entry->settings->digests;
    for (size_t i = 0; i < entry->history.kept_count; i++) {
        struct kept *kept = entry->history.kept[i];
        if (digest_equal(kept->binding, digests->format_1_binding)) {
            kept->lineage = digests->lineage;
            kept->binding = digests->binding;
        }
    }
}

static void take_up_ledger(struct table *entry)
{
    struct history *history = &entry->history;
    const struct state_dir *state = &entry->services->state;
    const struct ledger_state *ledger = &entry->ledger;
    entry->has_ledger = true;
    entry->ledger_is_due = !ledger->previous_agrees;
    entry->outdated = ledger->outdated || state->read_only;
    entry->served_until = ledger_served_until(ledger, state->ran_until);
    migrate_bindings(entry);
    review_pin(entry);
    if (history->newest && !history->pinned && !is_bound(entry, history->newest))
        log_event(LEVEL_INFO, entry->name,
                  "its snapshots come from another source or other settings, and are not served");
    int64_t last_swap = history->length ? history->timeline[history->length - 1].from : 0;
    publish_note_pin(entry, later_of(last_swap, history->newest ? history->newest->loaded_at : 0));
    const struct kept *kept = resumable(entry);
    if (kept != history_current(history) || ledger->swapping ||
        (ledger->outdated && !history->pinned))
        end_last_run(entry);
    if (kept && kept->bytes <= GREATEST_AT_START)
        restore_resume(entry);
    else if (history_current(history))
        persist_set_behind(entry, true);
}

/* Reads the ledger and finds the snapshots. `err` also says why a ledger was not intact. */
static enum stored read_folder(const char *folder, struct history *history,
                               struct ledger_state *ledger, struct error *err)
{
    enum stored stored = ledger_read(folder, history, ledger, err);
    if (stored == STORED_NEWER || stored == STORED_UNREADABLE)
        return stored;
    if (!ledger_survey(folder, history, err))
        return STORED_UNREADABLE;
    if (stored == STORED_WHOLE && !ledger->is_intact)
        ledger_mark_outdated(folder, true);
    /* A ledger is written before any snapshot, so snapshots alone mean that it was lost. */
    return stored == STORED_ABSENT && history->kept_count ? STORED_DAMAGED : stored;
}

bool restore_history(struct table *entry, struct error *err)
{
    const struct state_dir *state = &entry->services->state;
    if (!entry->folder) {
        if (state->was_asked_for)
            entry->disk_error = state->fault;
        return true;
    }
    enum stored stored = read_folder(entry->folder, &entry->history, &entry->ledger, err);
    if (stored == STORED_UNREADABLE && err->code == ERROR_OUT_OF_MEMORY)
        return false;
    if (stored == STORED_NEWER || stored == STORED_UNREADABLE) {
        error_prepend(err, "no snapshots, history or pins until a restart");
        log_event(LEVEL_ERROR, entry->name, "%s", err->message);
        entry->disk_error = *err;
        free(entry->folder);
        entry->folder = NULL;
        return true;
    }
    if (stored == STORED_DAMAGED) {
        log_event(LEVEL_ERROR, entry->name, "%s, so its timeline and any pin are lost",
                  err->message);
        entry->history.pin_is_unknown = true;
    } else if (stored == STORED_WHOLE && !entry->ledger.is_intact) {
        log_event(LEVEL_WARNING, entry->name, "%s, so the previous ledger stands in", err->message);
    }
    if (stored != STORED_ABSENT)
        take_up_ledger(entry);
    return true;
}

void restore_tend_orphan(struct state_dir *state, const char *folder)
{
    struct history history = {0};
    struct ledger_state ledger;
    struct error ignored;
    enum stored stored = read_folder(folder, &history, &ledger, &ignored);
    if (stored == STORED_WHOLE && history_current(&history)) {
        struct buffer encoded = {0};
        history_end(&history, ledger_served_until(&ledger, state->ran_until));
        ledger_encode(&history, &encoded);
        if (!ledger_write(folder, &encoded, &ledger, &ignored))
            state->ledgers_behind++;
    } else if (stored == STORED_ABSENT ||
               (stored == STORED_WHOLE &&
                ledger.written_at < timestamp_now() - ORPHAN_LIFETIME_MS)) {
        ledger_remove(folder, &history);
    }
    history_free(&history);
}
