/*
 * Finds the row that an earlier image has for each of a series of records.
 *
 * A table that is written again mostly keeps its order, so the row after the last match is tried
 * first. That costs no wait for memory, and reads an image on disk from front to back. Where it
 * fails, the index is probed, for a window of records at once if the order has really changed.
 */
#pragma once

#include "daemon/build/rows/records.h"
#include "proto/image/rows/stack.h"

/* Both records are in their plain form, and last until `take` returns. */
struct record_match {
    struct record record;
    uint64_t input_line;
    row_id row; /* or NO_ROW */
    struct record earlier;
};

struct matcher {
    const struct image *image;
    /* Gets each record in turn. It must not add any. */
    bool (*take)(struct matcher *matcher, const struct record_match *match, struct error *err);

    struct record_list waiting;
    uint64_t input_lines[IMAGE_WINDOW];
    struct row_cursor cursor;
    row_id expected; /* NO_ROW if it is yet to be read from the cursor */
    size_t probes;   /* how many records the next probe is for */
    struct buffer unpacked;
};

/* The matcher starts as zeros. It may be started again once it is flushed. */
void matcher_start(struct matcher *matcher, const struct image *image, bool collected);

/* Call it after appending a record to `waiting`. It passes them on once there are enough. */
bool matcher_added(struct matcher *matcher, uint64_t input_line, struct error *err);
bool matcher_flush(struct matcher *matcher, struct error *err);

/* Whether the two records give the same answers. */
static inline bool match_is_equal(const struct record_match *match)
{
    const struct record *a = &match->record;
    const struct record *b = &match->earlier;
    return match->row && a->key.bare == b->key.bare &&
           a->payload.lone_string == b->payload.lone_string &&
           text_equal(a->payload.bytes, b->payload.bytes) && text_equal(a->key.notes, b->key.notes);
}

void matcher_free(struct matcher *matcher);
