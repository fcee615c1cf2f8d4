/*
 * future_format FILE [PART]: makes an intact file of the state directory look like a later
 * release's. A snapshot may be given the PART that is to be newer: image, kind or frame.
 */
#include <libgen.h>
#include <stdio.h>

#include "daemon/base/files.h"
#include "daemon/state/snapshot.h"

/* The image and the frame both have their format number in the same place. */
enum { FORMAT_AT = 8, KIND_AT = 40, GREATEST_FILE = 1 << 20 };

static bool change_frame(const char *path, size_t at, struct error *err)
{
    struct buffer contents = {0};
    if (!file_read(path, GREATEST_FILE, &contents, err) || contents.size <= at)
        return false;
    contents.data[at] = 'X';
    contents.size -= sizeof(struct digest);
    return checksummed_write(&contents, path, err);
}

/* Gives the snapshot a copy of its top layer, with another format. */
static bool change_image(char *path, struct error *err)
{
    char id[VERSION_ID_SIZE];
    snprintf(id, sizeof id, "%s", strrchr(path, '/') + 1);
    const char *folder = dirname(path);
    struct snapshot snapshot;
    struct layer *layer;
    if (snapshot_read(folder, id, &snapshot, err) != STORED_WHOLE)
        return false;
    struct layer_identity *top = &snapshot.layers[snapshot.count - 1];
    if (layer_file_open(folder, top, &layer, err) != STORED_WHOLE)
        return false;
    bool changed = layer_move_to_memory(layer, NULL, err);
    if (changed)
        ((char *)layer->bytes.text.data)[FORMAT_AT] = 'X';
    changed = changed && layer_file_save(folder, layer, top, err) &&
              snapshot_write(folder, id, &snapshot, err);
    layer_release(layer);
    return changed;
}

int main(int argc, char **argv)
{
    struct error err = {.message = "usage: future_format FILE [PART]"};
    const char *part = argc > 2 ? argv[2] : "frame";
    bool done =
        argc >= 2 &&
        (strcmp(part, "image") == 0
             ? change_image(argv[1], &err)
             : change_frame(argv[1], strcmp(part, "kind") == 0 ? KIND_AT : FORMAT_AT, &err));
    if (!done)
        fprintf(stderr, "%s\n", err.message);
    return !done;
}
