/* The folder of parsed files: one for each source file, named after what identifies that. */
#pragma once

#include <limits.h>

#include "daemon/build/segments/io/stream.h"
#include "daemon/source/source.h"

struct cache_entry {
    char name[DIGEST_HEX_SIZE];
    atomic_bool promised; /* the source was told not to download the file */
};

/* All zeros is a closed cache. */
struct cache {
    const struct workspace *workspace;
    struct digest shape;
    struct region entries; /* struct cache_entry for each file of the plan, by name */
    size_t count;
};

/* Deletes what the plan has no use for. `shape` stands for the settings that parsing obeys. */
bool cache_open(struct cache *cache, const struct workspace *workspace, struct digest shape,
                const struct source_plan *plan, struct error *err);
void cache_close(struct cache *cache);

/* NULL if the file is not in the plan, or cannot be told from a later one of its name. */
struct cache_entry *cache_find(const struct cache *cache, const struct source_file *file);

/* Whether the parsed file is there and sound; if so it is `promised`. For any thread. */
bool cache_promise(const struct cache *cache, struct cache_entry *entry);

const char *cache_path(char out[PATH_MAX], const struct cache *cache,
                       const struct cache_entry *entry);

bool cache_erase(const char *directory, struct error *err);
