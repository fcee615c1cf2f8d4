/*
 * A table's versions as files, for a publisher that copies them out and a follower that takes them
 * in. Any thread but an event loop may call these.
 */
#pragma once

#include "daemon/state/layer_file.h"
#include "daemon/versions/versions.h"

struct kept_version {
    char id[VERSION_ID_SIZE];
    enum image_kind kind;
    int64_t source_modified_at;
    size_t layer_count;
    struct layer_name layers[MOST_LAYERS]; /* the base comes first */
};

/* The versions that have layer files, oldest first. */
struct kept_versions {
    struct kept_version *versions;
    size_t count;
    const struct kept_version *served_last; /* of those; NULL if none of them has served */
    int64_t served_from;                    /* when that one last began to serve */
    /* Empty for none. A version that is yet to be saved is named here, but not listed above. */
    char serving[VERSION_ID_SIZE];
    char pinned[VERSION_ID_SIZE];
    bool merge_is_due; /* the newest or serving version is about to get other layers */
};

bool versions_list(struct versions *versions, struct kept_versions *kept, struct error *err);
void kept_versions_free(struct kept_versions *kept);

/* A descriptor to read the file from, or -1. ERROR_VERSION_GONE if the table has no such layer. */
int versions_open_layer_file(struct versions *versions, struct layer_name name, struct error *err);

/* The layer, held. ERROR_VERSION_GONE unless a snapshot lists it, or something else holds it. */
struct layer *versions_find_layer(struct versions *versions, struct layer_name name,
                                  struct error *err);

/*
 * Takes over a temporary file in the table's folder, or else removes it: ERROR_BAD_DATA if it does
 * not match its name or its checksums. The image in it is not checked. The layer is held, and its
 * file stays for as long as that is so or a version lists it.
 */
struct layer *versions_adopt_layer(struct versions *versions, const char *path,
                                   struct layer_name name, struct error *err);

/*
 * Saves a version without serving it. If the id is kept already, these layers take the place of its
 * own, also while it serves. It takes the open stack over, even if it fails.
 */
bool versions_keep(struct versions *versions, const char *id, struct layer_stack *stack,
                   struct error *err);
