/*
 * A version on disk, in FOLDER/ID.snapshot: its image, then a checksummed trailer that holds the
 * image's digest. These calls block; those that write do not overlap for one folder.
 */
#pragma once

#include "daemon/base/layer.h"
#include "daemon/state/state_dir.h"

#define SNAPSHOT_SUFFIX ".snapshot"

/* Durable when it returns. An image that was built in a draft file takes that file over. */
bool snapshot_save(const char *folder, const char *id, struct layer *layer, struct error *err);

/* Maps the file and checks every byte. `stack` is zeros before, and after a failure. */
enum stored snapshot_open(const char *folder, const char *id, bool resident,
                          struct layer_stack *stack, struct error *err);

struct snapshot_trailer {
    uint64_t kind;
    uint64_t size; /* of the image */
    struct digest checksum;
};

/* Reads and checks only the trailer. */
enum stored snapshot_probe(const char *folder, const char *id, struct snapshot_trailer *trailer);

bool snapshot_exists(const char *folder, const char *id);

bool snapshot_remove(const char *folder, const char *id, struct error *err);
