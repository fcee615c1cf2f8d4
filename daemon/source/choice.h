/* Which files of a listing make the table: `select`, `match` and the _SUCCESS rule. */
#pragma once

#include "daemon/source/listing.h"
#include "proto/buffer.h"

/* Where the writer is known to put _SUCCESS. */
enum marker_use {
    MARKERS_NOWHERE,
    MARKERS_IN_FOLDERS, /* files at the top need none */
    MARKERS_EVERYWHERE,
};

/* All zeros to begin with. It borrows from the listing. */
struct choice {
    struct source_plan plan; /* no files: wait for what `waiting` names */
    struct buffer mark;      /* ends in NUL */
    bool marked;             /* a marker covers every file */
    bool outran_marker;      /* a file is newer than its marker, which so vouches for nothing */
    char waiting[WAITING_SIZE];

    /* For the code that chooses. */
    const struct source_options *options;
    const struct listing *listing;
    enum marker_use use;
    const char *known_folders; /* the serving version's folder tags and tallies */
    struct buffer folder_tags; /* and of this one's */
    const char *known_tally;   /* where in `known_folders` the next tally is likely to be */
    bool some_marked;
    struct scratch files;
};

/* With nothing to read and nothing to wait for, it fails with ERROR_SOURCE_MISSING. */
bool choice_make(struct choice *choice, const struct source_options *options,
                 struct listing *listing, const char *known_cursor, struct error *err);
void choice_free(struct choice *choice);

enum { FOLDER_TAG_SIZE = 18 };

/* Between choice.c, choice_folders.c and choice_parts.c. */
/* How a mark names a folder that had a marker. */
const char *choice_tag(char tag[FOLDER_TAG_SIZE], struct text folder);
bool choice_is_unfinished(const struct choice *choice, const struct entry *entry);
void choice_note_unfinished(struct choice *choice, const struct entry *entry);
/* Adds the data among these entries, in name order; or only the first of it. */
void choice_take(struct choice *choice, const struct entry *entries, size_t count, bool only_first);
/*
 * Notes which files the markers cover among these entries, which `folder` names. False, with
 * `waiting` set, if the serving version had files there that are gone while their marker stayed.
 */
bool choice_has_all_parts(struct choice *choice, const struct entry *entries, size_t count,
                          const char *folder);
bool choice_of_folders(struct choice *choice, struct error *err);
