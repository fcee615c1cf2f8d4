/* Bringing a table's folder up to date: the save job. */
#include "daemon/base/log.h"
#include "daemon/state/snapshot.h"
#include "daemon/versions/private.h"
#include "proto/timestamp.h"

enum { FIRST_RETRY_MS = 250, LONGEST_RETRY_MS = 30000 };

const char *versions_folder(struct versions *versions, struct error *err)
{
    if (!versions->folder)
        *err = *versions->folder_fault;
    return versions->folder;
}

bool disk_file_is_unchanged(const struct versions *versions, const struct layer_file *file)
{
    const char *path = LAYER_PATH(versions->folder, file->identity.name.digest);
    return file->stamp.size == file->identity.name.size &&
           file_stamp_equal(file->stamp, state_file_stamp(path));
}

struct layer_file *disk_note_file(struct versions *versions, struct layer_identity identity,
                                  struct error *err)
{
    INVARIANT(is_changing(versions));
    lock_release(&versions->lock);
    struct file_stamp stamp = state_file_stamp(LAYER_PATH(versions->folder, identity.name.digest));
    lock_take(&versions->lock);
    struct layer_file *file = inventory_add(&versions->history.inventory, identity);
    if (!file) {
        (void)error_no_memory(err);
        return NULL;
    }
    if (!file->users)
        file->identity = identity;
    file->stamp = stamp;
    file->is_lost = false;
    return file;
}

bool disk_save_layer(struct versions *versions, struct open_layer *entry, struct error *err)
{
    INVARIANT(is_changing(versions));
    const struct layer_file *file = entry->file;
    struct layer_identity identity;
    lock_release(&versions->lock);
    bool is_there = file && disk_file_is_unchanged(versions, file);
    bool saved = is_there || layer_file_save(versions->folder, entry->layer, &identity, err);
    lock_take(&versions->lock);
    if (saved && !is_there)
        saved = (entry->file = disk_note_file(versions, identity, err));
    damage_note(versions);
    return saved && (!entry->is_lost || error_set(err, ERROR_DISK, "a layer's file is damaged"));
}

bool disk_store(struct versions *versions, struct version_info *info,
                const struct layer_stack *stack, struct error *err)
{
    struct snapshot snapshot = {
        .kind = stack->layers[0]->kind, .bytes = stack_size(stack), .count = stack->count};
    struct listed_files files = {.count = stack->count};
    for (size_t i = 0; i < stack->count; i++) {
        struct open_layer *entry = layers_track(versions, stack->layers[i], err);
        if (!entry || !disk_save_layer(versions, entry, err))
            return false;
        files.layers[i] = entry->file;
        snapshot.layers[i] = entry->file->identity;
    }
    lock_release(&versions->lock);
    bool written = snapshot_write(versions->folder, info->id, &snapshot, err);
    files.snapshot = state_file_stamp(SNAPSHOT_PATH(versions->folder, info->id));
    lock_take(&versions->lock);
    if (!written) {
        /* If only the last sync has failed, the file lists layers that are about to go. */
        info->saved &= file_stamp_equal(files.snapshot, info->files.snapshot);
        return false;
    }
    inventory_list(&versions->history.inventory, &info->files, files);
    disk_tell_soon(versions);
    info->saved = image_check_intact(stack->image, err);
    return info->saved;
}

/* The newest stays open, since the next build and the merge job want it. */
bool disk_save_version(struct versions *versions, struct version_info *info, struct error *err)
{
    INVARIANT(is_changing(versions));
    if (info->saved || info->foreign || !info->open)
        return true;
    struct version *version = version_hold(info->open);
    bool saved = disk_store(versions, info, &version->stack, err);
    if (saved && info != versions->current && info != versions->history.newest)
        info_close(info);
    release_version(versions, version);
    return saved;
}

bool disk_remove_snapshot(struct versions *versions, struct version_info *info, struct error *err)
{
    INVARIANT(is_changing(versions) && !info->saved);
    lock_release(&versions->lock);
    bool removed = snapshot_remove(versions->folder, info->id, err);
    lock_take(&versions->lock);
    inventory_list(&versions->history.inventory, &info->files, (struct listed_files){0});
    return removed;
}

void disk_set_behind(struct versions *versions, bool is_behind)
{
    versions->repository->state->ledgers_behind += is_behind - versions->ledger_is_behind;
    versions->ledger_is_behind = is_behind;
}

static bool write_record(struct versions *versions, struct error *err)
{
    INVARIANT(is_changing(versions));
    struct buffer encoded = {0};
    bool outdated = versions->outdated;
    ledger_encode(&versions->history, &versions->ledger, read_clock(versions).now, &encoded);
    versions->has_ledger = true;
    versions->ledger_is_due = false;
    lock_release(&versions->lock);
    bool written = ledger_write(versions->folder, &encoded, &versions->ledger, err);
    if (written && !outdated)
        ledger_mark_outdated(versions->folder, false);
    lock_take(&versions->lock);
    versions->ledger_is_due |= !written || !versions->ledger.previous_agrees;
    if (written) {
        disk_set_behind(versions, false);
        disk_tell_soon(versions);
    }
    return written;
}

/* If a file is not as it was left, so that an append fails, it is written whole. */
bool disk_write_ledger(struct versions *versions, struct error *err)
{
    bool may_append = versions->ledger.size;
    bool written = write_record(versions, err);
    if (may_append && !(written && versions->ledger.previous_agrees))
        written |= write_record(versions, err);
    return written;
}

static bool write_ledger_if_due(struct versions *versions, struct error *err)
{
    return (!versions->ledger_is_due && !versions->ledger_is_behind) ||
           disk_write_ledger(versions, err);
}

static bool is_unsaved(const struct version_info *info)
{
    return info && info->open && !info->saved && !info->foreign;
}

static struct version_info *next_to_save(const struct versions *versions)
{
    if (is_unsaved(versions->current))
        return versions->current;
    struct version_info *info;
    LIST_FOREACH (info, &versions->open, open_link)
        if (is_unsaved(info))
            break;
    return info;
}

/* The ledger goes first, so that it lists every snapshot. A version may be lost on the way. */
static bool write_what_is_due(struct versions *versions, struct error *err)
{
    if (!write_ledger_if_due(versions, err))
        return false;
    for (struct version_info *info; (info = next_to_save(versions));)
        if (!disk_save_version(versions, info, err) && is_unsaved(info))
            return false;
    return true;
}

void disk_tell_soon(struct versions *versions)
{
    versions->has_news = true;
    scheduler_hasten(versions->repository->scheduler, &versions->save_job, 0);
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
    int64_t pause = back_off(FIRST_RETRY_MS, LONGEST_RETRY_MS, versions->failed_saves++);
    disk_schedule(versions, monotonic_ms() + pause);
}

/* What saving the versions that lack a snapshot will write. */
static uint64_t unsaved_bytes(const struct versions *versions)
{
    uint64_t bytes = 0;
    const struct version_info *info;
    LIST_FOREACH (info, &versions->open, open_link) {
        for (size_t i = 0; is_unsaved(info) && i < info->open->stack.count; i++) {
            const struct open_layer *entry = layers_entry(versions, info->open->stack.layers[i]);
            bytes += entry->file ? 0 : entry->layer->bytes.text.size;
        }
    }
    return bytes;
}

void disk_make_room(struct versions *versions)
{
    lock_take(&versions->lock);
    uint64_t needed = unsaved_bytes(versions);
    lock_release(&versions->lock);
    if (needed)
        retention_make_room(versions, needed);
}

static bool is_due(const struct versions *versions)
{
    return versions->save_at <= monotonic_ms();
}

/* Even if nothing is due, this waits for a save that another thread has begun. */
static void save(struct versions *versions, bool is_job)
{
    struct error ignored;
    if (!change_begin(versions, &ignored))
        return;
    if (!is_job)
        damage_audit(versions);
    damage_act(versions);
    bool saves = is_due(versions);
    uint64_t loads = versions->loads;
    /* The ledger goes first, or a crash during a long merge would lose the time of the swap. */
    if (saves && versions->folder)
        write_ledger_if_due(versions, &ignored);
    change_end(versions);

    saves = saves && merge_before_save(versions, is_job);
    if (saves)
        disk_make_room(versions);
    if (!change_begin(versions, &ignored))
        return;
    /* A version that came meanwhile may not be packed. It stays due, so the job runs again. */
    if (saves && is_due(versions) && versions->loads == loads)
        disk_save_all(versions);
    layers_remove_unlisted(versions, &ignored);
    layers_relocate(versions, false);
    merge_review(versions);
    change_end(versions);
}

void versions_save(struct versions *versions)
{
    lock_take(&versions->lock);
    /* The job may have put the save off, to wait for its turn to merge. */
    if (!versions->failed_saves && next_to_save(versions))
        versions->save_at = 0;
    lock_release(&versions->lock);
    save(versions, false);
}

int64_t disk_run_job(struct job *job)
{
    struct versions *versions = CONTAINER_OF(job, struct versions, save_job);
    save(versions, true);
    lock_take(&versions->lock);
    int64_t due = earlier_of(versions->save_at, versions->relocate_at);
    /* A poll would change nothing until the lost version has been taken out of service. */
    bool needs_poll = versions->needs_poll && (!versions->current || versions->current->open);
    struct versions_listener *listener =
        versions->has_news || needs_poll ? versions->listeners : NULL;
    versions->has_news = false;
    versions->needs_poll &= !needs_poll;
    lock_release(&versions->lock);
    for (; listener; listener = listener->next)
        listener->notify(listener, needs_poll);
    return due;
}
