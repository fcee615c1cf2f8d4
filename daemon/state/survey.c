#include "daemon/state/survey.h"

#include <errno.h>
#include <unistd.h>

#include "daemon/base/files.h"
#include "daemon/state/snapshot.h"

static bool note_layer(const char *folder, struct digest digest, struct inventory *inventory)
{
    struct layer_file *file =
        inventory_add(inventory, (struct layer_identity){.name.digest = digest});
    if (file) {
        file->is_inherited = true;
        file->stamp = state_file_stamp(LAYER_PATH(folder, digest));
    }
    return file;
}

/* A layer that is missing is noted too, so that opening the version can say which it is. */
static bool note_listed_layers(const char *folder, const struct snapshot *snapshot,
                               struct inventory *inventory, struct listed_files *files)
{
    for (; files->count < snapshot->count; files->count++) {
        struct layer_identity identity = snapshot->layers[files->count];
        if (!inventory_find(inventory, identity.name.digest) &&
            !note_layer(folder, identity.name.digest, inventory))
            return false;
        struct layer_file *file = inventory_find(inventory, identity.name.digest);
        if (!file->users)
            file->identity = identity;
        files->layers[files->count] = file;
    }
    return true;
}

static bool note_snapshot(const char *folder, struct text name, struct history *history,
                          int64_t now)
{
    char id[VERSION_ID_SIZE] = "";
    memcpy(id, name.data, VERSION_ID_SIZE - 1);
    struct snapshot snapshot;
    enum stored stored = snapshot_read(folder, id, &snapshot, &(struct error){0});
    struct version_info *info = history_find(history, name);
    if (!info && (stored == STORED_DAMAGED || stored == STORED_ABSENT)) {
        snapshot_remove(folder, id, &(struct error){0});
        return true;
    }
    if (!info) {
        if (!(info = history_add(history, id)))
            return false;
        info->kind = snapshot.kind;
        info->left_at = now;
    }
    struct listed_files files = {
        .snapshot = state_file_stamp(SNAPSHOT_PATH(folder, id)),
        .is_opaque = stored == STORED_NEWER || stored == STORED_UNREADABLE,
    };
    if (stored == STORED_WHOLE) {
        info->bytes = snapshot.bytes;
        if (!note_listed_layers(folder, &snapshot, &history->inventory, &files))
            return false;
    }
    inventory_list(&history->inventory, &info->files, files);
    info->saved = true;
    return true;
}

static bool is_snapshot(struct text name)
{
    return name.size == VERSION_ID_SIZE - 1 + strlen(SNAPSHOT_SUFFIX) &&
           text_ends_with(name, SNAPSHOT_SUFFIX);
}

bool survey_folder(const char *folder, struct history *history, int64_t now, struct error *err)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return errno != ENOMEM || error_no_memory(err);
    bool surveyed = true;
    for (const struct dirent *found; surveyed && (found = readdir(listing));) {
        struct text name = text_of(found->d_name);
        struct digest digest;
        if (text_ends_with(name, TEMPORARY_SUFFIX))
            unlinkat(dirfd(listing), found->d_name, 0);
        else if (is_snapshot(name))
            surveyed =
                note_snapshot(folder, (struct text){name.data, VERSION_ID_SIZE - 1}, history, now);
        else if (layer_file_parse_name(name, &digest) &&
                 !inventory_find(&history->inventory, digest))
            surveyed = note_layer(folder, digest, &history->inventory);
    }
    closedir(listing);
    return surveyed || error_no_memory(err);
}

void survey_remove_all(const char *folder)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (const struct dirent *found; (found = readdir(listing));)
        if (is_snapshot(text_of(found->d_name)) ||
            text_ends_with(text_of(found->d_name), LAYER_SUFFIX))
            unlinkat(dirfd(listing), found->d_name, 0);
    closedir(listing);
}
