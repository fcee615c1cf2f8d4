/* Opening a table's snapshots, and bringing its folder up to date. */
#include "daemon/base/log.h"
#include "daemon/state/snapshot.h"
#include "daemon/versions/private.h"
#include "proto/timestamp.h"

enum { FIRST_RETRY_MS = 250, MOST_DOUBLINGS = 7 };

const char *versions_folder(struct versions *versions, struct error *err)
{
    if (!versions->folder)
        *err = *versions->folder_fault;
    return versions->folder;
}

struct version *disk_map_version(struct versions *versions, const char *wanted, bool resident,
                                 struct error *err)
{
    char id[VERSION_ID_SIZE];
    struct layer_stack stack = {0};
    memcpy(id, wanted, sizeof id);
    lock_release(&versions->lock);
    enum stored stored = versions->folder
                             ? snapshot_open(versions->folder, id, resident, &stack, err)
                             : STORED_ABSENT;
    lock_take(&versions->lock);
    if (stored == STORED_WHOLE)
        return version_create(versions->repository->epochs, id, &stack, err);
    if (stored == STORED_UNREADABLE)
        return NULL;

    struct version_info *info = history_find(&versions->history, text_of(id));
    if (info && info->saved)
        log_event(LEVEL_WARNING, versions->name, "the snapshot of version %s cannot be used: %s",
                  id, err->message);
    if (info) {
        info->saved = false;
        info->foreign = stored == STORED_NEWER;
    }
    if (stored == STORED_NEWER)
        err->code = ERROR_VERSION_GONE;
    else
        refuse_gone_version(text_of(id), err);
    return NULL;
}

struct version *disk_open_version(struct versions *versions, const char *wanted, struct error *err)
{
    /* The version may be dropped during a wait, so it is looked for again after each. */
    char id[VERSION_ID_SIZE];
    struct version_info *info;
    memcpy(id, wanted, sizeof id);
    while ((info = history_find(&versions->history, text_of(id))) && !info->open &&
           versions->is_opening)
        lock_wait(&versions->lock, &versions->opened, NEVER);
    if (info && !info->open) {
        versions->is_opening = true;
        struct version *mapped = disk_map_version(versions, id, false, err);
        versions->is_opening = false;
        pthread_cond_broadcast(&versions->opened);
        if (!mapped)
            return NULL;
        info = history_find(&versions->history, text_of(id));
        if (info && !info->open)
            info->open = version_hold(mapped);
        version_release(mapped);
    }
    if (!info)
        refuse_gone_version(text_of(id), err);
    return info ? version_hold(info->open) : NULL;
}

bool disk_save_version(struct versions *versions, struct version_info *info, struct error *err)
{
    INVARIANT(is_changing(versions));
    if (info->saved || info->foreign || !info->open)
        return true;
    struct version *version = info->open;
    lock_release(&versions->lock);
    bool saved = snapshot_save(versions->folder, info->id, version->stack.layers[0], err);
    lock_take(&versions->lock);
    info->saved = saved;
    /* A version that does not serve gives its memory back before the next build needs it. */
    if (saved && info != versions->current) {
        info->open = NULL;
        lock_release(&versions->lock);
        version_release_now(version);
        lock_take(&versions->lock);
    }
    return saved;
}

void disk_set_behind(struct versions *versions, bool is_behind)
{
    versions->repository->state->ledgers_behind += is_behind - versions->ledger_is_behind;
    versions->ledger_is_behind = is_behind;
}

bool disk_write_ledger(struct versions *versions, struct error *err)
{
    INVARIANT(is_changing(versions));
    struct buffer encoded = {0};
    bool outdated = versions->outdated;
    ledger_encode(&versions->history, &encoded);
    versions->has_ledger = true;
    versions->ledger_is_due = false;
    lock_release(&versions->lock);
    bool written = ledger_write(versions->folder, &encoded, &versions->ledger, err);
    if (written && !outdated)
        ledger_mark_outdated(versions->folder, false);
    lock_take(&versions->lock);
    versions->ledger_is_due |= !written || !versions->ledger.previous_agrees;
    if (written)
        disk_set_behind(versions, false);
    return written;
}

/* The ledger goes first, so that it lists every snapshot. */
static bool write_what_is_due(struct versions *versions, struct error *err)
{
    if ((versions->ledger_is_due || versions->ledger_is_behind) &&
        !disk_write_ledger(versions, err))
        return false;
    if (versions->current && !disk_save_version(versions, versions->current, err))
        return false;
    for (size_t i = versions->history.count; i-- > 0;)
        if (!disk_save_version(versions, versions->history.infos[i], err))
            return false;
    return true;
}

void disk_schedule(struct versions *versions, int64_t due)
{
    versions->save_at = earlier_of(versions->save_at, due);
    scheduler_hasten(versions->repository->scheduler, &versions->save_job, due);
}

void disk_save_soon(struct versions *versions)
{
    versions->ledger_is_due = true;
    disk_schedule(versions, 0);
}

void disk_save_all(struct versions *versions)
{
    struct error err;
    versions->save_at = NEVER;
    if (!versions->folder)
        return;
    if (write_what_is_due(versions, &err)) {
        if (versions->failed_saves)
            log_event(LEVEL_INFO, versions->name, "the state directory is up to date again");
        versions->disk_error.code = ERROR_NONE;
        versions->failed_saves = 0;
        return;
    }
    error_prepend(&err, "serving goes on, but a restart needs the source until the state "
                        "directory can be written");
    if (!versions->failed_saves)
        log_event(LEVEL_ERROR, versions->name, "%s", err.message);
    versions->disk_error = err;
    int64_t pause = FIRST_RETRY_MS << earlier_of(versions->failed_saves++, MOST_DOUBLINGS);
    disk_schedule(versions, monotonic_ms() + pause);
}

void versions_save(struct versions *versions)
{
    const struct history *history = &versions->history;
    uint64_t unsaved = 0;
    lock_take(&versions->lock);
    bool is_due = versions->save_at <= monotonic_ms();
    for (size_t i = 0; is_due && i < history->count; i++)
        if (history->infos[i]->open && !history->infos[i]->saved)
            unsaved += history->infos[i]->bytes;
    lock_release(&versions->lock);
    if (unsaved)
        retention_make_room(versions, unsaved);
    /* Even if none is due, this waits for a save that another thread has begun. */
    if (change_begin(versions, &(struct error){0})) {
        if (versions->save_at <= monotonic_ms())
            disk_save_all(versions);
        change_end(versions);
    }
}
