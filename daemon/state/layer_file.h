/*
 * A layer on disk, in FOLDER/DIGEST.layer:
 *
 *     | image | a checksum for each of its blocks | a checksummed trailer |
 *
 * DIGEST is that of the whole file, so a copy can be checked by its name. These calls block.
 */
#pragma once

#include "daemon/base/layer.h"
#include "daemon/state/state_dir.h"

#define LAYER_SUFFIX ".layer"

/* Of the whole file. */
struct layer_name {
    struct digest digest;
    uint64_t size;
};

/* By which a file is known without reading all of it. */
struct layer_identity {
    struct layer_name name;
    uint32_t salt; /* of its checksums */
};

const char *layer_file_path(char out[PATH_MAX], const char *folder, struct digest digest);
#define LAYER_PATH(folder, digest) layer_file_path((char[PATH_MAX]){0}, folder, digest)

/* Whether this is the name of a layer's file. */
bool layer_file_parse_name(struct text name, struct digest *digest);

/*
 * Writes the file durably, and fills in `identity`. A draft is
 * taken over. A layer that lies on disk is checked meanwhile, and then read from the new file.
 */
bool layer_file_save(const char *folder, struct layer *layer, struct layer_identity *identity,
                     struct error *err);

/* Reads and checks only the trailer. `*layer` gets one reference. */
enum stored layer_file_open(const char *folder, const struct layer_identity *identity,
                            struct layer **layer, struct error *err);

/* Moves a layer from memory to its file. Without a name it goes to a file that has none. */
bool layer_file_move_out(const char *folder, struct layer *layer, const struct layer_name *name,
                         struct error *err);

/*
 * Checks all of a file from elsewhere against the name in `identity`, fills in the salt, and
 * renames it durably. Fails with ERROR_BAD_DATA if it is not what the name says.
 */
bool layer_file_adopt(const char *folder, const char *path, struct layer_identity *identity,
                      struct error *err);

/* The same for a whole file in memory, which it takes over even if it fails. One reference. */
struct layer *layer_of_file_bytes(struct region *region, struct layer_name name, struct error *err);
