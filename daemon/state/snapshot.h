/*
 * A version on disk, in FOLDER/ID.snapshot: the list of its layers. In formats 1 and 2 the file is
 * its one layer instead, followed by a trailer. These calls block; those that write do not overlap
 * for one folder.
 */
#pragma once

#include "daemon/state/layer_file.h"

#define SNAPSHOT_SUFFIX ".snapshot"

struct snapshot {
    uint64_t kind;
    uint64_t bytes; /* of its images */
    size_t count;   /* 0 if the image lies in the snapshot itself */
    struct layer_identity layers[MOST_LAYERS];
    struct digest checksum; /* of such an image */
};

/* Durable when it returns. */
bool snapshot_write(const char *folder, const char *id, const struct snapshot *snapshot,
                    struct error *err);

/* Reads no image. */
enum stored snapshot_read(const char *folder, const char *id, struct snapshot *snapshot,
                          struct error *err);

/* Maps the image that lies in a snapshot, and checks every byte. `*layer` gets one reference. */
enum stored snapshot_open_image(const char *folder, const char *id, const struct snapshot *snapshot,
                                struct layer **layer, struct error *err);

bool snapshot_remove(const char *folder, const char *id, struct error *err);

#define SNAPSHOT_PATH(folder, id) folder_path((char[PATH_MAX]){0}, folder, id, SNAPSHOT_SUFFIX)
