/* The files beneath a folder or prefix, and which of them a _SUCCESS marker covers. */
#pragma once

#include "daemon/source/scratch.h"
#include "daemon/source/source.h"

enum entry_role {
    ROLE_NONE, /* a folder marker, or a name with a part that starts with _ or . */
    ROLE_DATA,
    ROLE_SUCCESS,
    ROLE_TEMPORARY, /* a _temporary/ folder, or something in one */
};

enum { LONE_STAMP_SIZE = 112 };

struct entry {
    struct source_file file;
    enum entry_role role;
    const struct entry *marker; /* the nearest _SUCCESS in its folder or one above, or NULL */
};

/* All zeros is empty. It points into itself, so it stays where it is. */
struct listing {
    struct entry *entries; /* once sealed, in byte order of their names */
    size_t count;
    bool lone;           /* the source is one file, which is data whatever its name */
    int64_t changed_at;  /* when anything last changed, deletions included; 0 if not known */
    int64_t unsteady_ms; /* for this long, a file could still change and keep its stamp */

    struct scratch entry_memory;
    struct scratch strings;
    size_t strings_size;
    struct entry lone_entry;
    char lone_stamp[LONE_STAMP_SIZE];
};

enum entry_role listing_role_of(const char *name);

/* Copies the file, unless its role is none. */
bool listing_add(struct listing *listing, const struct source_file *file, struct error *err);
void listing_seal(struct listing *listing);

/* In place of both. It allocates nothing and borrows the name. */
void listing_set_lone(struct listing *listing, const struct source_file *file);

struct entry_range {
    size_t first;
    size_t end;
};

/* All that lies beneath the folder whose name is the first `folder_size` bytes of this entry's. */
struct entry_range listing_around(const struct listing *listing, const struct entry *entry,
                                  size_t folder_size);
/* The size of the name of the folder that holds this file or _temporary/, with its slash. */
size_t listing_folder_size(const struct entry *entry);

/* The entry with this file's name and stamp, or NULL. */
const struct entry *listing_find_same(const struct listing *listing,
                                      const struct source_file *file);

void listing_free(struct listing *listing);
