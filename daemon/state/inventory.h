/*
 * The layer files in a table's folder, and how many snapshots list each. This is plain data: it has
 * no lock and does no I/O.
 */
#pragma once

#include "daemon/state/layer_file.h"

struct layer_file {
    struct layer_identity identity;
    struct file_stamp stamp; /* when it was last known to be intact */
    size_t users;
    bool is_lost;      /* missing or damaged */
    bool is_inherited; /* it was there at the start, so an opaque snapshot may list it */
    bool is_fresh;     /* no snapshot has listed it yet */
    int64_t rank;      /* working space for the retention rules */
    LIST_ENTRY(layer_file) unused_link;
};

/* What one version takes on disk. All zeros if it has no snapshot. */
struct listed_files {
    struct file_stamp snapshot;
    bool is_opaque; /* the snapshot could not be read, or is a newer release's */
    size_t count;
    struct layer_file *layers[MOST_LAYERS];
};

bool listed_files_have(const struct listed_files *files, const struct layer_file *file);

/* All zeros is empty. */
struct inventory {
    void *by_digest; /* a tree for tsearch */
    LIST_HEAD(, layer_file) unused;
    uint64_t bytes; /* of all snapshots and the layers that they list */
    size_t opaque_snapshots;
};

struct layer_file *inventory_find(const struct inventory *inventory, struct digest digest);

/* Adds it as unused, unless it is there. NULL without memory. */
struct layer_file *inventory_add(struct inventory *inventory, struct layer_identity identity);

/* Replaces what one version lists. */
void inventory_list(struct inventory *inventory, struct listed_files *files,
                    struct listed_files next);

/* Frees an unused one. */
void inventory_forget(struct inventory *inventory, struct layer_file *file);

void inventory_free(struct inventory *inventory);
