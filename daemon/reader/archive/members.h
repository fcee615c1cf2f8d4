/* The files in a zip or tar archive, through libarchive. Errors do not name the archive. */
#pragma once

#include <locale.h>

#include "daemon/reader/whole_file.h"

struct archive_member {
    const char *name; /* with slashes, and none at its start */
    uint64_t size;    /* as the archive claims */
    size_t place;     /* among the archive's entries */
};

struct archive_members {
    struct whole_file *file;
    struct archive_member *list; /* regular files, by name without regard to case, then by place */
    size_t count;

    /* Private to members.c. */
    struct region list_memory;
    struct region names;
    struct region block;
    locale_t locale;
    struct archive *archive;
    uint64_t offset;
    size_t read_size;
    size_t next_place;
    bool is_opening;
    bool has_window; /* the current member's codec may keep all that it has put out */
    uint64_t charged;
    struct error fault; /* of a read that libarchive asked for */
};

/* After a failure too, the members are to be closed. They stay where they are. */
bool members_open(struct archive_members *members, struct whole_file *file, struct error *err);

/* Without regard to case; NULL if there is none. */
const struct archive_member *members_find(const struct archive_members *members, const char *name);

/* Starts on a member. Going back takes as long as listing the archive. */
bool members_seek(struct archive_members *members, const struct archive_member *member,
                  struct error *err);

/* Inflates up to `*size` more bytes of it. `*size` is 0 at its end, once its checksum has held. */
bool members_read(struct archive_members *members, void *out, size_t *size, struct error *err);

void members_close(struct archive_members *members);
