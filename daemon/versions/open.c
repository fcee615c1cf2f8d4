/* Opening a version from its files. */
#include "daemon/base/log.h"
#include "daemon/state/snapshot.h"
#include "daemon/versions/private.h"

/* Checking a layer of this size whole costs little more than mapping it. */
enum { CHECKED_AT_OPEN = 256 << 10 };

static void check_at_open(struct layer *layer)
{
    if (layer->bytes.text.size <= CHECKED_AT_OPEN)
        layer_check(layer);
    else
        image_bytes_check(&layer->bytes, 0, CHECKED_BLOCK);
}

/* Another thread may have opened the file, or removed it, while this one was mapping it. */
static enum stored share_layer(struct versions *versions, struct digest digest,
                               struct layer **layer, struct error *err)
{
    struct layer_file *file = inventory_find(&versions->history.inventory, digest);
    struct open_layer *entry = file ? layers_entry_of_file(versions, file) : NULL;
    if (!entry && (entry = layers_track(versions, *layer, err)))
        entry->file = file;
    struct layer *shared = entry ? layer_hold(entry->layer) : NULL;
    layer_release(*layer);
    *layer = shared;
    return shared ? STORED_WHOLE : STORED_UNREADABLE;
}

enum stored open_kept_layer(struct versions *versions, struct layer_identity identity,
                            struct layer **layer, struct error *err)
{
    const struct inventory *inventory = &versions->history.inventory;
    struct layer_file *file = inventory_find(inventory, identity.name.digest);
    const struct open_layer *entry = file ? layers_entry_of_file(versions, file) : NULL;
    if (file && file->is_lost)
        return stored_damaged(LAYER_PATH(versions->folder, identity.name.digest), err);
    if (entry) {
        *layer = layer_hold(entry->layer);
        return STORED_WHOLE;
    }
    lock_release(&versions->lock);
    enum stored stored = layer_file_open(versions->folder, &identity, layer, err);
    if (stored == STORED_WHOLE)
        check_at_open(*layer);
    lock_take(&versions->lock);
    if (stored == STORED_WHOLE)
        return share_layer(versions, identity.name.digest, layer, err);
    if ((stored == STORED_DAMAGED || stored == STORED_ABSENT) &&
        (file = inventory_find(inventory, identity.name.digest))) {
        log_event(LEVEL_ERROR, versions->name, "%s, so the versions that need it are gone",
                  err->message);
        damage_lose_file(versions, file, err);
    }
    return stored;
}

static enum stored open_layers(struct versions *versions, const char *id, struct layer_stack *stack,
                               struct error *err)
{
    struct snapshot snapshot;
    struct layer *layer = NULL;
    lock_release(&versions->lock);
    enum stored stored = snapshot_read(versions->folder, id, &snapshot, err);
    if (stored == STORED_WHOLE && !snapshot.count)
        stored = snapshot_open_image(versions->folder, id, &snapshot, &layer, err);
    lock_take(&versions->lock);
    if (stack_push(stack, layer) && !layers_track(versions, layer, err))
        return STORED_UNREADABLE;
    for (size_t i = 0; stored == STORED_WHOLE && i < snapshot.count; i++)
        if ((stored = open_kept_layer(versions, snapshot.layers[i], &layer, err)) == STORED_WHOLE)
            stack_push(stack, layer);
    return stored;
}

static bool is_damaged(const struct layer_stack *stack)
{
    for (size_t i = 0; i < stack->count; i++)
        if (stack->layers[i]->bytes.damaged)
            return true;
    return false;
}

/* An image that does not open is a newer release's only if all of it is intact. */
static enum stored open_image(const char *path, struct layer_stack *stack, struct error *err)
{
    bool is_open = !is_damaged(stack) && stack_open(stack, err);
    if (!is_open && !is_damaged(stack) && err->code == ERROR_OUT_OF_MEMORY)
        return STORED_UNREADABLE;
    for (size_t i = 0; !is_open && i < stack->count; i++)
        layer_check(stack->layers[i]);
    if (is_damaged(stack))
        return stored_damaged(path, err);
    return is_open ? STORED_WHOLE : stored_by_newer_release(path, err);
}

static enum stored open_stack(struct versions *versions, const char *id, struct layer_stack *stack,
                              struct error *err)
{
    enum stored stored = open_layers(versions, id, stack, err);
    lock_release(&versions->lock);
    if (stored == STORED_WHOLE)
        stored = open_image(SNAPSHOT_PATH(versions->folder, id), stack, err);
    if (stored != STORED_WHOLE)
        stack_free(stack);
    lock_take(&versions->lock);
    layers_close_unused(versions);
    return stored;
}

static void note_unusable(struct versions *versions, struct version_info *info, enum stored stored,
                          const struct error *cause)
{
    if (!info->saved)
        return;
    log_event(LEVEL_WARNING, versions->name, "the snapshot of version %s cannot be used: %s",
              info->id, cause->message);
    info->foreign = stored == STORED_NEWER;
    if (info->foreign)
        info->saved = false;
    else
        damage_lose_version(versions, info, cause);
}

struct version *peek_kept_version(struct versions *versions, const char *wanted, struct error *err)
{
    /* The version may be dropped or saved anew during a wait, so it is looked for after each. */
    char id[VERSION_ID_SIZE];
    memcpy(id, wanted, sizeof id);
    damage_note(versions);
    struct version_info *info = history_find(&versions->history, text_of(id));
    while (info && !info->open && (info->saved || info->foreign)) {
        struct file_stamp before = info->files.snapshot;
        struct layer_stack stack = {0};
        enum stored stored = open_stack(versions, id, &stack, err);
        if (stored == STORED_WHOLE)
            return version_create(versions->repository->epochs, id, &stack, err);
        if (stored == STORED_UNREADABLE)
            return NULL;
        info = history_find(&versions->history, text_of(id));
        if (info && file_stamp_equal(before, info->files.snapshot))
            note_unusable(versions, info, stored, err);
        if (stored == STORED_NEWER) {
            err->code = ERROR_VERSION_GONE;
            return NULL;
        }
        if (info && info->foreign)
            break;
    }
    if (info && info->open)
        return version_hold(info->open);
    refuse_gone_version(text_of(id), err);
    return NULL;
}

struct version *open_kept_version(struct versions *versions, const char *wanted, struct error *err)
{
    char id[VERSION_ID_SIZE];
    struct version_info *info;
    memcpy(id, wanted, sizeof id);
    damage_note(versions);
    while ((info = history_find(&versions->history, text_of(id))) && !info->open &&
           versions->is_opening)
        lock_wait(&versions->lock, &versions->changed, NEVER);
    if (!info || info->open)
        return peek_kept_version(versions, id, err);

    struct file_stamp before = info->files.snapshot;
    versions->is_opening = true;
    struct version *version = peek_kept_version(versions, id, err);
    versions->is_opening = false;
    pthread_cond_broadcast(&versions->changed);
    info = history_find(&versions->history, text_of(id));
    if (version && info && info->saved && !info->open &&
        file_stamp_equal(before, info->files.snapshot))
        info_open(versions, info, version);
    return version;
}
