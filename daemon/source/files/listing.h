/* The files beneath a folder or prefix, and which of them a _SUCCESS marker covers. */
#pragma once

#include "daemon/source/heap_region.h"
#include "daemon/source/source.h"

enum file_role {
    ROLE_NONE, /* a stand-in for a folder, or a name with a part that starts with _ or . */
    ROLE_DATA,
    ROLE_SIDE_FILE, /* a selection finds these among the data */
    ROLE_SUCCESS,
    ROLE_TEMPORARY, /* a _temporary/ folder, or something in one */
};

enum { LOCAL_STAMP_SIZE = 112 };

struct listed_file {
    struct source_file file;
    enum file_role role;
    const struct listed_file *marker; /* the nearest _SUCCESS in its folder or one above, or NULL */
};

/* All zeros is empty. It points into itself, so it stays where it is. */
struct listing {
    /* If this is set beforehand, to "" or a folder's name with its slash, the listing holds all
     * that lies beneath it and nothing else, and each file is data whatever its name. */
    const char *within;
    const char *after; /* with `within`, or NULL: names up to this one are left out */

    struct listed_file *entries; /* once finished, in byte order of their names */
    size_t count;
    bool is_single;     /* the source is one file, which is data whatever its name */
    int64_t changed_at; /* when anything last changed, deletions included; 0 if not known */
    int64_t racy_ms;    /* for this long, a file could change and keep its stamp */

    struct heap_region entry_memory;
    struct heap_region strings;
    size_t strings_size;
    struct listed_file single;
    char single_stamp[LOCAL_STAMP_SIZE];
};

enum file_role listing_role_of(const char *name);

/*
 * Where in a name the part starts that shows its folder to be a table of Delta or Hudi, whose log
 * says which of the files count; or NULL. Such a name is listed, with no role.
 */
const char *listing_find_table_sign(const char *name);

/* Copies the file, unless it is of no use. */
bool listing_add(struct listing *listing, const struct source_file *file, struct error *err);
/* After the last listing_add: sorts the files and finds the marker of each. */
void listing_finish(struct listing *listing);

/*
 * In place of those two, for a source that is one file. It allocates nothing and borrows the name.
 */
void listing_set_single(struct listing *listing, const struct source_file *file);

struct listing_range {
    size_t first;
    size_t end;
};

/* All that lies beneath the folder whose name is the first `folder_size` bytes of this entry's. */
struct listing_range listing_around(const struct listing *listing, const struct listed_file *entry,
                                    size_t folder_size);
/* The size of the name of the folder that holds this file or _temporary/, with its slash. */
size_t listing_folder_size(const struct listed_file *entry);

bool listing_is_newer_than_marker(const struct listed_file *entry);

/* The entry with this name, or NULL. */
const struct listed_file *listing_find(const struct listing *listing, const char *name);

/* The entry with this file's name and stamp, or NULL. */
const struct listed_file *listing_find_same(const struct listing *listing,
                                            const struct source_file *file);

void listing_free(struct listing *listing);
