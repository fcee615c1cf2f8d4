/* What a table serves from its folder before its source has given it anything. */
#include <inttypes.h>
#include <stdlib.h>

#include "daemon/base/log.h"
#include "daemon/versions/private.h"
#include "proto/timestamp.h"

/* A larger snapshot of format 1 or 2 is checked by the poll job, while the other tables serve. */
#define LARGEST_AT_START ((uint64_t)2 << 30)

/* The first poll usually closes the restart's gap in the timeline, and so saves its write. */
enum { LEDGER_PATIENCE_MS = 2000 };

static bool fits_settings(const struct versions *versions, const struct version_info *info)
{
    return digest_equal(info->binding, versions->settings->digests.binding);
}

/* The version that the last run was serving, if it can serve again as if nothing had happened. */
static struct version_info *resumable(const struct versions *versions)
{
    const struct history *history = &versions->history;
    struct version_info *info = history->pinned;
    if (!history_is_pinned(history) && !versions->outdated && history->newest &&
        fits_settings(versions, history->newest))
        info = history->newest;
    return info && info->saved ? info : NULL;
}

/* Ends the period that the last run left open, at the last moment that is known of it. */
static void end_last_run(struct versions *versions)
{
    if (!history_current(&versions->history))
        return;
    history_end(&versions->history,
                ledger_served_until(&versions->ledger, versions->repository->state->ran_until));
    disk_set_behind(versions, true);
    disk_schedule(versions, monotonic_ms() + LEDGER_PATIENCE_MS);
}

static bool serve_snapshot(struct versions *versions, struct version_info *info, const char *how)
{
    struct error err;
    struct version *version = swap_prepare(versions, info, false, &err);
    if (!version) {
        if (err.code != ERROR_VERSION_GONE && !versions->resume_failed)
            log_event(LEVEL_WARNING, versions->name, "cannot serve the snapshot of version %s: %s",
                      info->id, err.message);
        return false;
    }
    swap_in(versions, info, version);
    version_release(version);
    log_event(LEVEL_INFO, versions->name, "serving version %s %s: %" PRIu64 " rows", info->id, how,
              info->rows);
    return true;
}

/*
 * A run whose disk took no write leaves no trace, and may have served later versions. So only a
 * pin, which such a run cannot change, is believed at once. Any other snapshot serves as
 * unconfirmed, after a gap in the timeline, until a poll has compared it with the source.
 */
static void resume(struct versions *versions)
{
    struct history *history = &versions->history;
    struct version_info *info = resumable(versions);
    versions->unconfirmed = !history->pinned;
    if (!info || !serve_snapshot(versions, info, "from its snapshot")) {
        versions->unconfirmed = versions->may_continue = false;
        versions->resume_failed = true;
        end_last_run(versions);
    } else if (!versions->may_continue) {
        disk_save_soon(versions);
    } else if (!history->pinned) {
        history->timeline[history->length - 1].resumed = true;
    }
}

/* The ledger keeps a dormant pin until a version has loaded, so that undoing a mistaken change of
 * the source or the key brings the pin back. */
static void review_pin(struct versions *versions)
{
    struct history *history = &versions->history;
    struct digest lineage = versions->settings->digests.lineage;
    struct version_info *pin = history->pinned ?: history->dormant_pin;
    bool applies = pin && (!history->newest || info_has_lineage(history->newest, lineage) ||
                           digest_equal(pin->lineage, lineage));
    if (history->pinned && !applies)
        log_event(LEVEL_WARNING, versions->name,
                  "the pin on version %s was set for another source or key, and does not apply",
                  pin->id);
    history->pinned = applies ? pin : NULL;
    history->dormant_pin = applies ? NULL : pin;
}

void versions_resume(struct versions *versions)
{
    lock_take(&versions->lock);
    damage_note(versions);
    bool serves = versions->current && versions->current->open;
    lock_release(&versions->lock);
    if (serves || !change_begin(versions, &(struct error){0}))
        return;
    damage_act(versions);
    if (versions->history.dormant_pin)
        review_pin(versions);
    if (!versions->current)
        resume(versions);
    change_end(versions);
}

void versions_fall_back(struct versions *versions)
{
    const struct history *history = &versions->history;
    if (versions->serving || !change_begin(versions, &(struct error){0}))
        return;
    for (size_t i = history->length;
         i-- > 0 && !versions->current && !history_is_pinned(history);) {
        struct version_info *info = history->timeline[i].version;
        if (info->saved && fits_settings(versions, info) &&
            serve_snapshot(versions, info, "as stale, until the source gives another"))
            disk_save_soon(versions);
    }
    change_end(versions);
}

/* Format 1 had one digest for all settings. If it matches the present ones, their digests apply. */
static void migrate_bindings(struct versions *versions)
{
    const struct settings_digests *digests = &versions->settings->digests;
    for (size_t i = 0; i < versions->history.count; i++) {
        struct version_info *info = versions->history.infos[i];
        if (digest_equal(info->binding, digests->format_1_binding)) {
            info->lineage = digests->lineage;
            info->binding = digests->binding;
        }
    }
}

static void take_up_ledger(struct versions *versions)
{
    struct history *history = &versions->history;
    const struct state_dir *state = versions->repository->state;
    const struct ledger_state *ledger = &versions->ledger;
    versions->has_ledger = true;
    versions->outdated = ledger->outdated || state->read_only;
    /* The ledger may have been written while the clock was ahead. */
    struct clock_reading time = clock_read(&versions->repository->state->clock);
    versions->set_back = time.set_back;
    history_set_back(history, time, time.set_back);
    versions->ledger.last.written_at =
        moment_set_back(ledger->last.written_at, time.now, time.set_back);
    if (!ledger->previous_agrees || history->is_changed_throughout)
        disk_save_soon(versions);
    migrate_bindings(versions);
    review_pin(versions);
    if (history->newest && !history->pinned && !fits_settings(versions, history->newest))
        log_event(LEVEL_INFO, versions->name,
                  "its snapshots come from another source or other settings, and are not served");
    int64_t last_swap = history->length ? history->timeline[history->length - 1].from : 0;
    note_pinned_over(versions,
                     later_of(last_swap, history->newest ? history->newest->loaded_at : 0));

    const struct version_info *info = resumable(versions);
    versions->may_continue = info == history_current(history) && !ledger->last.swapping;
    /* Format 1 does not tell when a run crashed, so its own rule holds: it served until now. */
    if (ledger->last.had_no_heartbeat && versions->may_continue)
        versions->ledger.last.written_at = time.now;
    if (!versions->may_continue || !history->pinned)
        end_last_run(versions);
    if (!info || info->bytes <= LARGEST_AT_START || info->files.count)
        resume(versions);
}

bool restore_history(struct versions *versions, struct error *err)
{
    const struct state_dir *state = versions->repository->state;
    if (!versions->folder) {
        if (state->was_asked_for)
            versions->disk_error = state->fault;
        return true;
    }
    enum stored stored = ledger_read(versions->folder, &versions->history, &versions->ledger,
                                     read_clock(versions).now, err);
    if (stored == STORED_UNREADABLE && err->code == ERROR_OUT_OF_MEMORY)
        return false;
    if (stored == STORED_NEWER || stored == STORED_UNREADABLE) {
        error_prepend(err, versions->history.pin_is_unknown
                               ? "not served, because it may be pinned; mend the ledger and restart"
                               : "no snapshots, history or pins until a restart");
        log_event(LEVEL_ERROR, versions->name, "%s", err->message);
        versions->disk_error = *err;
        free(versions->folder);
        versions->folder = NULL;
        disk_set_behind(versions, true);
        return true;
    }
    versions->history.pin_is_unknown |= stored == STORED_DAMAGED;
    if (stored == STORED_DAMAGED)
        log_event(LEVEL_ERROR, versions->name, "%s, so its timeline and any pin are lost",
                  err->message);
    else if (stored == STORED_WHOLE && !versions->ledger.is_intact)
        log_event(LEVEL_WARNING, versions->name,
                  "%s, so what is intact of it and the previous ledger stands in", err->message);
    if (stored != STORED_ABSENT)
        take_up_ledger(versions);
    return true;
}
