#include "daemon/source/files/listing.h"

#include <stdio.h>
#include <stdlib.h>

enum file_role listing_role_of(const char *name)
{
    for (const char *part = name;;) {
        const char *slash = strchr(part, '/');
        if (!slash && strcmp(part, "_SUCCESS") == 0)
            return ROLE_SUCCESS;
        if (text_starts_with(text_of(part), "_temporary/"))
            return ROLE_TEMPORARY;
        if (part[0] == '_' || part[0] == '.' || part[0] == '\0')
            return ROLE_NONE;
        /* Hadoop's stand-in for a folder. */
        if (!slash)
            return text_ends_with(text_of(part), "_$folder$") ? ROLE_NONE : ROLE_DATA;
        part = slash + 1;
    }
}

const char *listing_find_table_sign(const char *name)
{
    while (*name != '_' && *name != '.') {
        if (!(name = strchr(name, '/')))
            return NULL;
        name++;
    }
    bool is_sign = text_starts_with(text_of(name), "_delta_log/") ||
                   text_starts_with(text_of(name), ".hoodie/") ||
                   text_starts_with(text_of(name), ".hoodie_partition_metadata");
    return is_sign ? name : NULL;
}

static bool is_within(const struct listing *listing, const char *name)
{
    return text_starts_with(text_of(name), listing->within) &&
           (!listing->after || strcmp(name, listing->after) > 0);
}

bool listing_add(struct listing *listing, const struct source_file *file, struct error *err)
{
    enum file_role role = listing->within ? ROLE_DATA : listing_role_of(file->name);
    if (listing->within ? !is_within(listing, file->name)
                        : role == ROLE_NONE && !listing_find_table_sign(file->name))
        return true;
    size_t name_size = strlen(file->name) + 1;
    size_t stamp_size = strlen(file->stamp) + 1;
    size_t strings_size = listing->strings_size + name_size + stamp_size;
    if (!heap_region_reserve(&listing->strings, strings_size, err) ||
        !heap_region_reserve(&listing->entry_memory,
                             (listing->count + 1) * sizeof(struct listed_file), err))
        return false;

    char *strings = listing->strings.data + listing->strings_size;
    memcpy(strings, file->name, name_size);
    memcpy(strings + name_size, file->stamp, stamp_size);
    listing->strings_size = strings_size;
    listing->entries = (struct listed_file *)listing->entry_memory.data;
    listing->entries[listing->count++] = (struct listed_file){.file = *file, .role = role};
    return true;
}

static int compare_entries(const void *a, const void *b)
{
    return strcmp(((const struct listed_file *)a)->file.name,
                  ((const struct listed_file *)b)->file.name);
}

/* In byte order, all that lies beneath a folder lies together. */
struct listing_range listing_around(const struct listing *listing, const struct listed_file *entry,
                                    size_t folder_size)
{
    const struct listed_file *entries = listing->entries;
    const char *name = entry->file.name;
    struct listing_range range = {(size_t)(entry - entries), (size_t)(entry - entries)};
    while (range.first > 0 && strncmp(entries[range.first - 1].file.name, name, folder_size) == 0)
        range.first--;
    while (range.end < listing->count &&
           strncmp(entries[range.end].file.name, name, folder_size) == 0)
        range.end++;
    return range;
}

size_t listing_folder_size(const struct listed_file *entry)
{
    const char *name = entry->file.name;
    const char *slash = strrchr(name, '/');
    /* No part before _temporary/ starts with an underscore. */
    if (entry->role == ROLE_TEMPORARY)
        slash = name[0] == '_' ? NULL : strstr(name, "/_");
    return slash ? (size_t)(slash + 1 - name) : 0;
}

static void cover_folder(struct listing *listing, const struct listed_file *marker)
{
    size_t folder_size = listing_folder_size(marker);
    struct listing_range range = listing_around(listing, marker, folder_size);
    for (size_t i = range.first; i < range.end; i++) {
        struct listed_file *entry = &listing->entries[i];
        if (!entry->marker || listing_folder_size(entry->marker) < folder_size)
            entry->marker = marker;
    }
}

bool listing_is_newer_than_marker(const struct listed_file *entry)
{
    return entry->marker && entry->file.modified_at > entry->marker->file.modified_at;
}

/* A job that appends leaves the last job's marker in place, which does not cover the new files. */
static void uncover_running_jobs(struct listing *listing)
{
    struct listing_range done = {0};
    for (size_t at = 0; at < listing->count; at++) {
        const struct listed_file *work = &listing->entries[at];
        if (work->role != ROLE_TEMPORARY || at < done.end || !listing_is_newer_than_marker(work))
            continue;
        done = listing_around(listing, work, listing_folder_size(work));
        for (size_t i = done.first; i < done.end; i++) {
            struct listed_file *entry = &listing->entries[i];
            if (entry->role == ROLE_DATA && listing_is_newer_than_marker(entry))
                entry->marker = NULL;
        }
    }
}

void listing_finish(struct listing *listing)
{
    if (listing->is_single || listing->count == 0)
        return;
    /* The strings moved whenever their memory grew, so they are pointed to only now. */
    const char *string = listing->strings.data;
    for (size_t i = 0; i < listing->count; i++) {
        struct source_file *file = &listing->entries[i].file;
        file->name = string;
        file->stamp = file->name + strlen(file->name) + 1;
        string = file->stamp + strlen(file->stamp) + 1;
    }
    qsort(listing->entries, listing->count, sizeof(struct listed_file), compare_entries);
    for (size_t i = 0; i < listing->count; i++) {
        if (listing->entries[i].role == ROLE_SUCCESS)
            cover_folder(listing, &listing->entries[i]);
    }
    uncover_running_jobs(listing);
}

void listing_set_single(struct listing *listing, const struct source_file *file)
{
    listing->single = (struct listed_file){.file = *file, .role = ROLE_DATA};
    (void)snprintf(listing->single_stamp, sizeof(listing->single_stamp), "%s", file->stamp);
    listing->single.file.stamp = listing->single_stamp;
    listing->entries = &listing->single;
    listing->count = 1;
    listing->is_single = true;
}

const struct listed_file *listing_find(const struct listing *listing, const char *name)
{
    struct listed_file wanted = {.file.name = name};
    return listing->count == 0
               ? NULL
               : bsearch(&wanted, listing->entries, listing->count, sizeof wanted, compare_entries);
}

const struct listed_file *listing_find_same(const struct listing *listing,
                                            const struct source_file *file)
{
    const struct listed_file *found = listing_find(listing, file->name);
    return found && strcmp(found->file.stamp, file->stamp) == 0 ? found : NULL;
}

void listing_free(struct listing *listing)
{
    heap_region_free(&listing->entry_memory);
    heap_region_free(&listing->strings);
}
