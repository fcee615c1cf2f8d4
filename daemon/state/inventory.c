#include "daemon/state/inventory.h"

#include <search.h>
#include <stdlib.h>

_Static_assert(offsetof(struct layer_file, identity.name.digest) == 0,
               "a pointer to a file is one to its digest");

static int compare_digests(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct digest));
}

bool listed_files_have(const struct listed_files *files, const struct layer_file *file)
{
    for (size_t i = 0; i < files->count; i++)
        if (files->layers[i] == file)
            return true;
    return false;
}

struct layer_file *inventory_find(const struct inventory *inventory, struct digest digest)
{
    struct layer_file **found = tfind(&digest, &inventory->by_digest, compare_digests);
    return found ? *found : NULL;
}

struct layer_file *inventory_add(struct inventory *inventory, struct layer_identity identity)
{
    struct layer_file *file = inventory_find(inventory, identity.name.digest);
    if (file || !(file = malloc(sizeof *file)))
        return file;
    *file = (struct layer_file){.identity = identity};
    if (!tsearch(file, &inventory->by_digest, compare_digests)) {
        free(file);
        return NULL;
    }
    LIST_INSERT_HEAD(&inventory->unused, file, unused_link);
    return file;
}

void inventory_list(struct inventory *inventory, struct listed_files *files,
                    struct listed_files next)
{
    for (size_t i = 0; i < next.count; i++) {
        struct layer_file *file = next.layers[i];
        file->is_fresh = false;
        if (file->users++ == 0) {
            LIST_REMOVE(file, unused_link);
            inventory->bytes += file->identity.name.size;
        }
    }
    for (size_t i = 0; i < files->count; i++) {
        struct layer_file *file = files->layers[i];
        if (--file->users == 0) {
            LIST_INSERT_HEAD(&inventory->unused, file, unused_link);
            inventory->bytes -= file->identity.name.size;
        }
    }
    inventory->bytes += next.snapshot.size - files->snapshot.size;
    inventory->opaque_snapshots += (size_t)next.is_opaque - files->is_opaque;
    *files = next;
}

void inventory_forget(struct inventory *inventory, struct layer_file *file)
{
    LIST_REMOVE(file, unused_link);
    tdelete(file, &inventory->by_digest, compare_digests);
    free(file);
}

void inventory_free(struct inventory *inventory)
{
    tdestroy(inventory->by_digest, free);
    *inventory = (struct inventory){0};
}
