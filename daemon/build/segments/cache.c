#include "daemon/build/segments/cache.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/base/files.h"
#include "daemon/build/segments/parsed_file.h"

#define FOLDER "parsed"

static const char *folder_path(char out[PATH_MAX], const char *directory)
{
    snprintf(out, PATH_MAX, "%s/" FOLDER, directory);
    return out;
}

const char *cache_path(char out[PATH_MAX], const struct cache *cache,
                       const struct cache_entry *entry)
{
    snprintf(out, PATH_MAX, "%s/" FOLDER "/%s", cache->workspace->directory, entry->name);
    return out;
}

static void name_of(char out[DIGEST_HEX_SIZE], const struct cache *cache,
                    const struct source_file *file)
{
    struct digest digest = digest_chain(cache->shape, digest_of(text_of(file->name)));
    digest = digest_chain(digest, digest_of(text_of(file->stamp ? file->stamp : "")));
    digest_hex(out, digest_chain(digest, (struct digest){file->size, (uint64_t)file->modified_at}));
}

/* An entry starts with its name. */
static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

static struct cache_entry *find_name(const struct cache *cache, const char *name)
{
    return bsearch(name, cache->entries.data, cache->count, sizeof(struct cache_entry),
                   compare_names);
}

struct cache_entry *cache_find(const struct cache *cache, const struct source_file *file)
{
    char name[DIGEST_HEX_SIZE];
    if (cache->count == 0 || !file->stamp || !*file->stamp)
        return NULL;
    name_of(name, cache, file);
    return find_name(cache, name);
}

static bool prune(const struct cache *cache, const char *path, struct error *err)
{
    DIR *folder = opendir(path);
    if (!folder)
        return error_set(err, ERROR_DISK, "cannot list %s: %m", path);
    for (const struct dirent *found; (found = readdir(folder));)
        if (found->d_name[0] != '.' && !find_name(cache, found->d_name))
            unlinkat(dirfd(folder), found->d_name, 0);
    closedir(folder);
    return true;
}

bool cache_open(struct cache *cache, const struct workspace *workspace, struct digest shape,
                const struct source_plan *plan, struct error *err)
{
    cache->workspace = workspace;
    cache->shape = shape;
    if (!region_reserve(&cache->entries, (plan->count + 1) * sizeof(struct cache_entry), err))
        return false;
    struct cache_entry *entries = (struct cache_entry *)cache->entries.data;
    for (; cache->count < plan->count; cache->count++)
        name_of(entries[cache->count].name, cache, &plan->files[cache->count]);
    qsort(entries, cache->count, sizeof *entries, compare_names);
    char path[PATH_MAX];
    return directory_create(folder_path(path, workspace->directory), err) &&
           prune(cache, path, err);
}

void cache_close(struct cache *cache)
{
    region_free(&cache->entries);
}

bool cache_promise(const struct cache *cache, struct cache_entry *entry)
{
    if (entry->promised)
        return true;
    char path[PATH_MAX];
    struct sealed_reader reader;
    struct error ignored; /* whatever is wrong with it, the source has the file */
    entry->promised = sealed_open(&reader, cache->workspace, &parsed_file_kind,
                                  cache_path(path, cache, entry), &ignored) == SEALED_SOUND;
    sealed_reader_close(&reader);
    return entry->promised;
}

bool cache_erase(const char *directory, struct error *err)
{
    char path[PATH_MAX];
    return directory_remove(folder_path(path, directory), err);
}
