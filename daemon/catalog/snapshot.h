/* A version on disk, in FOLDER/ID.snapshot: its image, then a sealed trailer that vouches for it.
 */
#pragma once

#include "daemon/catalog/version.h"
#include "daemon/state/file_types.h"

#define SNAPSHOT_SUFFIX ".snapshot"
#define TEMPORARY_SUFFIX ".tmp"

/* Creates an empty file for a snapshot to grow in. `*path` is to be freed. -1 on failure. */
int snapshot_draft(const char *folder, char **path, struct error *err);

/* Durable when it returns. Calls for one image do not overlap. */
bool snapshot_save(const char *folder, struct version_image *image, struct error *err);

enum snapshot_use { SNAPSHOT_TO_SERVE, SNAPSHOT_TO_CONSULT };

/* Checks every byte. */
enum stored snapshot_open(const char *folder, const char *id, enum snapshot_use use,
                          struct epochs *epochs, struct version_image **image, struct error *err);

/* Checks only the trailer. `*size` is the image's. */
enum stored snapshot_probe(const char *folder, const char *id, uint64_t *kind, uint64_t *size,
                           struct error *err);

bool snapshot_exists(const char *folder, const char *id);

bool snapshot_remove(const char *folder, const char *id, struct error *err);
