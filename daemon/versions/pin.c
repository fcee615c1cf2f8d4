/* Pinning a version and letting it go. The ledger has the change before any client can see it. */
#include "daemon/base/log.h"
#include "daemon/versions/private.h"

struct pin_state {
    struct version_info *pinned;
    struct version_info *dormant;
    bool is_unknown;
};

static void set_pin(struct versions *versions, struct pin_state pin, bool swaps)
{
    struct history *history = &versions->history;
    history->pinned = pin.pinned;
    history->dormant_pin = pin.dormant;
    history->pin_is_unknown = pin.is_unknown;
    history->swapping_at = swaps ? read_clock(versions).now : 0;
    versions->ledger.previous_agrees = false;
    note_pinned_over(versions, read_clock(versions).now);
}

/* Then serves `version` as `target`, if there is one. */
static bool change_pin(struct versions *versions, struct version_info *pinned,
                       struct version_info *target, struct version *version, struct error *err)
{
    const struct history *history = &versions->history;
    struct pin_state former = {history->pinned, history->dormant_pin, history->pin_is_unknown};
    bool swaps = version && target != versions->current;
    set_pin(versions, (struct pin_state){.pinned = pinned}, swaps);
    bool written = disk_write_ledger(versions, err);
    if (!written) {
        set_pin(versions, former, false);
    } else if (swaps) {
        swap_in(versions, target, version);
        versions->ledger_is_due = true;
    }
    disk_save_all(versions);
    return written;
}

static bool ensure_saved(struct versions *versions, struct version_info *info, struct error *err)
{
    if (info->foreign)
        return error_set(err, ERROR_DISK, "the snapshot of version %s is from a newer lookupd",
                         info->id);
    return disk_save_version(versions, info, err);
}

static bool pin(struct versions *versions, struct text id, struct error *err)
{
    struct version_info *info = history_find(&versions->history, id);
    if (!info)
        return refuse_gone_version(id, err);
    damage_audit(versions);
    struct version *version = swap_prepare(versions, info, true, err);
    if (!version)
        return false;
    bool pinned = versions_folder(versions, err) && ensure_saved(versions, info, err) &&
                  change_pin(versions, info, info, version, err);
    release_version(versions, version);
    disk_tell_soon(versions);
    if (!pinned)
        return error_wrap(err, "not pinned, because a pin has to outlast a restart");
    log_event(LEVEL_INFO, versions->name, "pinned to version %s", info->id);
    return true;
}

static bool unpin(struct versions *versions, bool *needs_poll, struct error *err)
{
    struct version_info *newest = versions->history.newest;
    struct version *version = newest ? swap_prepare(versions, newest, true, err) : NULL;
    if (newest && !version && err->code != ERROR_VERSION_GONE)
        return false;
    bool unpinned =
        versions_folder(versions, err) && change_pin(versions, NULL, newest, version, err);
    *needs_poll = !version;
    release_version(versions, version);
    disk_tell_soon(versions);
    if (!unpinned)
        return error_wrap(err, "still pinned");
    log_event(LEVEL_INFO, versions->name, "unpinned; the newest version is %s",
              newest ? newest->id : "yet to load");
    return true;
}

bool versions_pin(struct versions *versions, struct text id, struct error *err)
{
    disk_make_room(versions);
    if (!change_begin(versions, err))
        return false;
    bool pinned = pin(versions, id, err);
    change_end(versions);
    return pinned;
}

bool versions_unpin(struct versions *versions, bool *needs_poll, struct error *err)
{
    *needs_poll = false;
    if (!change_begin(versions, err))
        return false;
    bool unpinned = !history_is_pinned(&versions->history) || unpin(versions, needs_poll, err);
    change_end(versions);
    return unpinned;
}
