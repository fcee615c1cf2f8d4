#include "daemon/versions/exchange.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/versions/private.h"

static bool has_layer_files(const struct version_info *info)
{
    return info->saved && info->files.count;
}

static struct kept_version describe(const struct version_info *info)
{
    struct kept_version kept = {
        .kind = (enum image_kind)info->kind,
        .source_modified_at = info->source_modified_at,
        .layer_count = info->files.count,
    };
    memcpy(kept.id, info->id, sizeof kept.id);
    for (size_t i = 0; i < kept.layer_count; i++)
        kept.layers[i] = info->files.layers[i]->identity.name;
    return kept;
}

static void copy_id(char id[VERSION_ID_SIZE], const struct version_info *info)
{
    if (info)
        memcpy(id, info->id, VERSION_ID_SIZE);
}

static const struct period *last_period_with_files(const struct history *history)
{
    for (size_t i = history->length; i-- > 0;)
        if (has_layer_files(history->timeline[i].version))
            return &history->timeline[i];
    return NULL;
}

static void fill_list(const struct versions *versions, struct kept_versions *kept)
{
    const struct history *history = &versions->history;
    const struct period *last = last_period_with_files(history);
    for (size_t i = 0; i < history->count; i++) {
        if (last && last->version == history->infos[i]) {
            kept->served_last = &kept->versions[kept->count];
            kept->served_from = last->from;
        }
        if (has_layer_files(history->infos[i]))
            kept->versions[kept->count++] = describe(history->infos[i]);
    }
    copy_id(kept->serving, versions->current);
    copy_id(kept->pinned, history->pinned);
    kept->merge_is_due = merge_is_due(versions);
}

bool versions_list(struct versions *versions, struct kept_versions *kept, struct error *err)
{
    lock_take(&versions->lock);
    read_clock(versions);
    damage_note(versions);
    *kept = (struct kept_versions){.versions =
                                       calloc(versions->history.count + 1, sizeof *kept->versions)};
    if (kept->versions)
        fill_list(versions, kept);
    lock_release(&versions->lock);
    return kept->versions || error_no_memory(err);
}

void kept_versions_free(struct kept_versions *kept)
{
    free(kept->versions);
    *kept = (struct kept_versions){0};
}

static bool refuse_gone_layer(struct layer_name name, struct error *err)
{
    char hex[DIGEST_HEX_SIZE];
    return error_set(err, ERROR_VERSION_GONE, "the layer %s is not kept",
                     digest_hex(hex, name.digest));
}

int versions_open_layer_file(struct versions *versions, struct layer_name name, struct error *err)
{
    if (!versions_folder(versions, err))
        return -1;
    const char *path = LAYER_PATH(versions->folder, name.digest);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && stored_by_errno(path, err) == STORED_ABSENT)
        refuse_gone_layer(name, err);
    return fd;
}

static struct layer *find_layer(struct versions *versions, struct layer_name name,
                                struct error *err)
{
    damage_note(versions);
    const struct layer_file *file = inventory_find(&versions->history.inventory, name.digest);
    struct layer *layer = NULL;
    enum stored stored = file && file->identity.name.size == name.size
                             ? open_kept_layer(versions, file->identity, &layer, err)
                             : STORED_ABSENT;
    if (stored == STORED_WHOLE && !layer->bytes.damaged)
        return layer;
    layer_release(layer);
    if (stored != STORED_UNREADABLE)
        refuse_gone_layer(name, err);
    return NULL;
}

/* One that a follower has downloaded into memory need not have been saved. */
static struct layer *find_downloaded(const struct versions *versions, struct digest name)
{
    const struct open_layer *entry;
    LIST_FOREACH (entry, &versions->layers, link)
        if (!entry->file && !entry->layer->bytes.damaged &&
            digest_equal(entry->layer->origin, name))
            return layer_hold(entry->layer);
    return NULL;
}

struct layer *versions_find_layer(struct versions *versions, struct layer_name name,
                                  struct error *err)
{
    lock_take(&versions->lock);
    layers_close_unused(versions);
    const struct layer_file *file = inventory_find(&versions->history.inventory, name.digest);
    struct layer *layer = find_downloaded(versions, name.digest);
    if (!layer && file && (file->users || layers_entry_of_file(versions, file)))
        layer = find_layer(versions, name, err);
    else if (!layer)
        refuse_gone_layer(name, err);
    lock_release(&versions->lock);
    return layer;
}

struct layer *versions_adopt_layer(struct versions *versions, const char *path,
                                   struct layer_name name, struct error *err)
{
    struct layer_identity identity = {.name = name};
    struct layer *layer = NULL;
    if (change_begin(versions, err)) {
        lock_release(&versions->lock);
        bool adopted = layer_file_adopt(versions->folder, path, &identity, err);
        lock_take(&versions->lock);
        struct layer_file *file = adopted ? disk_note_file(versions, identity, err) : NULL;
        if (file) {
            file->is_fresh = !file->users;
            layer = find_layer(versions, name, err);
        }
        change_end(versions);
    }
    if (!layer)
        unlink(path);
    return layer;
}

static bool keep(struct versions *versions, const char *id, struct layer_stack *stack,
                 struct error *err)
{
    struct version_info *info = history_find(&versions->history, text_of(id));
    if (!info && !(info = history_add(&versions->history, id)))
        return error_no_memory(err);
    if (!info_is_available(info)) {
        info->kind = stack->layers[0]->kind;
        info->rows = stack->image->rows;
        struct clock_reading time = read_clock(versions);
        info->loaded_at = info->left_at = time.now;
        info->asked_at = time.trusted;
        history_note_change(&versions->history, info);
        disk_save_soon(versions);
    }
    return swap_layers(versions, info, stack, err);
}

bool versions_keep(struct versions *versions, const char *id, struct layer_stack *stack,
                   struct error *err)
{
    bool kept = change_begin(versions, err);
    if (kept) {
        damage_act(versions);
        kept = keep(versions, id, stack, err);
        change_end(versions);
    }
    stack_free(stack);
    if (kept)
        versions_save(versions);
    return kept;
}
