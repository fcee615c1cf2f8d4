/*
 * A table's open layers: there is one for each file, whichever versions share it. Only those of the
 * serving version belong in memory. The others move to disk, also while clients are reading them.
 */
#include <stdlib.h>

#include "daemon/base/log.h"
#include "daemon/build/pack/merge.h"
#include "daemon/versions/private.h"
#include "proto/timestamp.h"

enum {
    /* A layer without a file stays in memory this long, since its readers mostly finish sooner. */
    GRACE_MS = 1000,
    RETRY_MS = 2000,
    /* Larger layers do not hold up a start: they serve from disk, checked as they are read. */
    LARGEST_MOVED_AT_ONCE = 64 << 20,
    LARGEST_CHECKED_AT_ONCE = 4 << 20,
};

struct open_layer *layers_entry(const struct versions *versions, const struct layer *layer)
{
    struct open_layer *entry;
    LIST_FOREACH (entry, &versions->layers, link)
        if (entry->layer == layer)
            break;
    return entry;
}

struct open_layer *layers_entry_of_file(const struct versions *versions,
                                        const struct layer_file *file)
{
    struct open_layer *entry;
    LIST_FOREACH (entry, &versions->layers, link)
        if (entry->file == file)
            break;
    return entry;
}

struct open_layer *layers_track(struct versions *versions, struct layer *layer, struct error *err)
{
    struct open_layer *entry = layers_entry(versions, layer);
    if (entry || !(entry = allocate(sizeof *entry, err)))
        return entry;
    *entry = (struct open_layer){.layer = layer_hold(layer), .is_packed = layer_is_packed(layer)};
    LIST_INSERT_HEAD(&versions->layers, entry, link);
    return entry;
}

bool layers_track_stack(struct versions *versions, const struct layer_stack *stack,
                        struct error *err)
{
    for (size_t i = 0; i < stack->count; i++)
        if (!layers_track(versions, stack->layers[i], err))
            return false;
    return true;
}

static struct open_layer *first_unused(const struct versions *versions)
{
    struct open_layer *entry;
    LIST_FOREACH (entry, &versions->layers, link)
        if (!layer_is_shared(entry->layer))
            break;
    return entry;
}

void layers_close_unused(struct versions *versions)
{
    damage_note(versions);
    for (struct open_layer *entry; (entry = first_unused(versions));) {
        LIST_REMOVE(entry, link);
        lock_release(&versions->lock);
        layer_release(entry->layer);
        free(entry);
        lock_take(&versions->lock);
    }
}

void layers_free(struct versions *versions)
{
    for (struct open_layer *entry; (entry = LIST_FIRST(&versions->layers));) {
        LIST_REMOVE(entry, link);
        layer_release(entry->layer);
        free(entry);
    }
}

static bool is_in_open_version(const struct versions *versions, const struct layer *layer)
{
    const struct version_info *info;
    LIST_FOREACH (info, &versions->open, open_link)
        if (stack_has(&info->open->stack, layer))
            return true;
    return false;
}

/* No known snapshot lists the file. Says whether an unreadable one may, or a new one soon will. */
static bool is_spared(const struct versions *versions, const struct layer_file *file)
{
    const struct open_layer *entry = layers_entry_of_file(versions, file);
    return (file->is_inherited && versions->history.inventory.opaque_snapshots) ||
           (entry && (file->is_fresh || is_in_open_version(versions, entry->layer)));
}

static struct layer_file *first_needless(const struct versions *versions)
{
    struct layer_file *file;
    LIST_FOREACH (file, &versions->history.inventory.unused, unused_link)
        if (!is_spared(versions, file))
            break;
    return file;
}

bool layers_remove_unlisted(struct versions *versions, struct error *err)
{
    INVARIANT(is_changing(versions));
    bool removed = true;
    layers_close_unused(versions);
    for (struct layer_file *file; versions->folder && (file = first_needless(versions));) {
        for (struct open_layer *entry; (entry = layers_entry_of_file(versions, file));)
            entry->file = NULL;
        struct digest digest = file->identity.name.digest;
        inventory_forget(&versions->history.inventory, file);
        lock_release(&versions->lock);
        removed &= state_file_remove(LAYER_PATH(versions->folder, digest), err);
        lock_take(&versions->lock);
    }
    return removed;
}

/* A version of another kind than the table now has is left on disk, which suits any kind. */
static bool suits_memory(const struct versions *versions, const struct layer *layer)
{
    return versions->settings->residence == RESIDENCE_MEMORY && layer->kind == KIND_ROWS;
}

static bool move_in(struct versions *versions, struct layer *layer, struct error *err)
{
    lock_release(&versions->lock);
    bool moved = layer_move_to_memory(layer, &versions->is_stopping, err);
    lock_take(&versions->lock);
    return moved;
}

bool layers_make_ready(struct versions *versions, const struct layer_stack *stack, bool thorough)
{
    INVARIANT(is_changing(versions));
    for (size_t i = 0; i < stack->count; i++) {
        struct layer *layer = stack->layers[i];
        uint64_t size = thorough ? 0 : layer->bytes.text.size;
        if (size <= LARGEST_MOVED_AT_ONCE && suits_memory(versions, layer))
            move_in(versions, layer, &(struct error){0});
        if (size > LARGEST_CHECKED_AT_ONCE)
            continue;
        lock_release(&versions->lock);
        layer_check(layer);
        lock_take(&versions->lock);
    }
    damage_note(versions);
    return image_check_intact(stack->image, &(struct error){0});
}

static bool belongs_in_memory(const struct versions *versions, const struct layer *layer)
{
    const struct version *serving = versions->serving;
    return serving && stack_has(&serving->stack, layer) && suits_memory(versions, layer);
}

static void relocate_later(struct versions *versions, int64_t due)
{
    versions->relocate_at = earlier_of(versions->relocate_at, due);
}

/* A layer of an open version waits for its file, which the save job is about to write. */
static bool may_move_out(struct versions *versions, struct open_layer *entry, bool is_urgent)
{
    if (entry->layer->bytes.on_disk || belongs_in_memory(versions, entry->layer))
        return false;
    if (entry->file || is_in_open_version(versions, entry->layer))
        return entry->file;
    int64_t now = monotonic_ms();
    entry->leaves_at = entry->leaves_at ?: now + GRACE_MS;
    if (is_urgent || entry->leaves_at <= now)
        return true;
    relocate_later(versions, entry->leaves_at);
    return false;
}

static bool move_out(struct versions *versions, struct open_layer *entry, struct error *err)
{
    if (entry->file && !disk_save_layer(versions, entry, err))
        return false;
    const struct layer_name *name = entry->file ? &entry->file->identity.name : NULL;
    lock_release(&versions->lock);
    bool moved = layer_file_move_out(versions->folder, entry->layer, name, err);
    lock_take(&versions->lock);
    return moved;
}

static void move_out_all(struct versions *versions, bool is_urgent)
{
    for (struct open_layer *entry = LIST_FIRST(&versions->layers), *next; entry; entry = next) {
        /* Holding it keeps the entry in the list across the wait. */
        struct layer *layer = layer_hold(entry->layer);
        if (may_move_out(versions, entry, is_urgent) &&
            !move_out(versions, entry, &(struct error){0}))
            relocate_later(versions, monotonic_ms() + RETRY_MS);
        next = LIST_NEXT(entry, link);
        layer_release(layer);
    }
}

static void move_in_all(struct versions *versions)
{
    const struct version *serving = versions->serving;
    struct error err = {0};
    bool lacks_room = false;
    for (size_t i = 0; serving && i < serving->stack.count; i++) {
        struct layer *layer = serving->stack.layers[i];
        if (layer->bytes.on_disk && suits_memory(versions, layer) &&
            !move_in(versions, layer, &err))
            lacks_room |= err.code == ERROR_OUT_OF_MEMORY;
    }
    if (lacks_room)
        relocate_later(versions, monotonic_ms() + RETRY_MS);
    if (lacks_room && !versions->lacks_room)
        log_event(LEVEL_WARNING, versions->name, "version %s serves from disk for now: %s",
                  serving->id, err.message);
    versions->lacks_room = lacks_room;
}

void layers_relocate(struct versions *versions, bool is_urgent)
{
    INVARIANT(is_changing(versions));
    versions->relocate_at = NEVER;
    layers_close_unused(versions);
    if (versions->folder)
        move_out_all(versions, is_urgent || memory_used() > memory_limit() / 2);
    move_in_all(versions);
    layers_close_unused(versions);
    scheduler_hasten(versions->repository->scheduler, &versions->save_job, versions->relocate_at);
}
