/* Which files of a listing make the table: `select`, `match` and the _SUCCESS rule. */
#pragma once

#include "daemon/source/files/listing.h"
#include "proto/buffer.h"

/* Where the writer is known to put _SUCCESS. */
enum marker_use {
    MARKERS_NOWHERE,
    MARKERS_IN_FOLDERS, /* files at the top need none */
    MARKERS_EVERYWHERE,
};

/* All zeros to begin with. It borrows from the listing. */
struct selection {
    struct source_plan plan; /* no files: wait for what `waiting` names */
    struct buffer cursor;    /* ends in NUL */
    bool marked;             /* a marker covers every file */
    bool newer_than_marker;  /* a file is newer than its marker, which so vouches for nothing */
    char waiting[WAITING_SIZE];

    /* For the code that chooses. */
    const struct source_options *options;
    const struct listing *listing;
    enum marker_use use;
    const char *known_folders; /* the serving version's folder tags and tallies */
    struct buffer folder_tags; /* and of this one's */
    const char *known_tally;   /* where in `known_folders` the next tally is likely to be */
    bool some_marked;
    struct heap_region files;
};

/* With nothing to read and nothing to wait for, it fails with ERROR_SOURCE_MISSING. */
bool selection_make(struct selection *selection, const struct source_options *options,
                    struct listing *listing, const char *known_cursor, struct error *err);
void selection_free(struct selection *selection);
