/* Selects the files of a listing that make the table, by `select`, `match` and _SUCCESS markers. */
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
    bool newer_than_marker;  /* a file is newer than its marker, which may be stale */
    char waiting[WAITING_SIZE];
    char selected[WAITING_SIZE]; /* the newest file or folder, if `select` asks for one */

    /* Private to selection.c. */
    const struct source_options *options;
    const struct listing *listing;
    enum marker_use use;
    const char *known_folders; /* the serving version's folder tags and tallies */
    struct buffer folder_tags; /* those of the new version */
    const char *known_tally;   /* where in `known_folders` the next tally is likely to be */
    bool some_marked;
    struct heap_region files;
};

/* With nothing to read and nothing to wait for, it fails with ERROR_SOURCE_MISSING. */
bool selection_make(struct selection *selection, const struct source_options *options,
                    struct listing *listing, const char *known_cursor, struct error *err);
void selection_free(struct selection *selection);
