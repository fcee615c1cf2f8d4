/*
 * Files that are lost while the daemon runs. What is still intact in memory, or behind a mapping,
 * is saved again. Otherwise every version that needs the file is gone, and the source is read anew.
 */
#include "daemon/base/log.h"
#include "daemon/state/snapshot.h"
#include "daemon/versions/private.h"

void damage_lose_version(struct versions *versions, struct version_info *info,
                         const struct error *cause)
{
    const struct history *history = &versions->history;
    bool was_available = info_is_available(info);
    info->saved = false;
    if (info->open && !image_check_intact(info->open->image, &(struct error){0}))
        info_close(info);
    if (was_available && !info->open && (info == history->newest || info == versions->current)) {
        error_format(&versions->loss, ERROR_DISK, "version %s is lost: %s", info->id,
                     cause->message);
        versions->needs_poll |= versions->has_started;
    }
    disk_tell_soon(versions);
    disk_schedule(versions, 0);
}

void damage_lose_file(struct versions *versions, struct layer_file *file, const struct error *cause)
{
    const struct history *history = &versions->history;
    file->is_lost = true;
    for (size_t i = 0; i < history->count; i++)
        if (listed_files_have(&history->infos[i]->files, file))
            damage_lose_version(versions, history->infos[i], cause);
}

static void lose_layer(struct versions *versions, struct open_layer *entry)
{
    struct error cause;
    struct layer_file *file = entry->file;
    entry->file = NULL;
    entry->is_lost = true;
    if (file)
        stored_damaged(LAYER_PATH(versions->folder, file->identity.name.digest), &cause);
    else
        error_format(&cause, ERROR_DISK, "a file in %s is damaged", versions->folder);
    log_event(LEVEL_ERROR, versions->name, "%s, so the versions that need it are gone",
              cause.message);
    if (file)
        damage_lose_file(versions, file, &cause);
    for (struct version_info *info = LIST_FIRST(&versions->open), *next; info; info = next) {
        next = LIST_NEXT(info, open_link);
        if (stack_has(&info->open->stack, entry->layer))
            damage_lose_version(versions, info, &cause);
    }
    versions->has_lost_files = true;
}

void damage_note(struct versions *versions)
{
    struct open_layer *entry;
    LIST_FOREACH (entry, &versions->layers, link)
        if (entry->layer->bytes.damaged && !entry->is_lost)
            lose_layer(versions, entry);
}

/* A restart checks only the start of a large layer, and would otherwise serve these versions. */
static void remove_lost_snapshots(struct versions *versions)
{
    struct history *history = &versions->history;
    versions->has_lost_files = false;
    for (size_t i = 0; i < history->count; i++) {
        struct version_info *info = history->infos[i];
        if (!info_is_available(info) && !info->foreign && info->files.count)
            disk_remove_snapshot(versions, info, &(struct error){0});
    }
}

void damage_act(struct versions *versions)
{
    INVARIANT(is_changing(versions));
    damage_note(versions);
    const struct version *serving = versions->serving;
    if (serving && !image_check_intact(serving->image, &(struct error){0}))
        swap_out(versions);
    if (versions->has_lost_files)
        remove_lost_snapshots(versions);
}

static void audit(struct versions *versions, struct version_info *info)
{
    if (!info || !info->saved || !info->open)
        return;
    const struct listed_files *files = &info->files;
    lock_release(&versions->lock);
    bool is_same = files->snapshot.size &&
                   file_stamp_equal(files->snapshot,
                                    state_file_stamp(SNAPSHOT_PATH(versions->folder, info->id)));
    for (size_t i = 0; is_same && i < files->count; i++)
        is_same = disk_file_is_unchanged(versions, files->layers[i]);
    lock_take(&versions->lock);
    if (is_same)
        return;
    log_event(LEVEL_WARNING, versions->name,
              "a file of version %s has been changed or removed, so it is saved again", info->id);
    info->saved = false;
    disk_schedule(versions, 0);
}

void damage_audit(struct versions *versions)
{
    INVARIANT(is_changing(versions));
    audit(versions, versions->current);
    if (versions->history.newest != versions->current)
        audit(versions, versions->history.newest);
}
