/*
 * Builds a table as a layer on its last version, the base, so that a change costs what changed.
 *
 * While the rows stream in, the draft is kept small (delta.c). Of a source that is read whole, a
 * row that the base already has is left out. Of an increment, every row goes in, after the base's
 * row for its key; so the draft's usual deduplication gives that key what a whole read would.
 *
 * What that cannot follow needs the whole table: keys that match by value, `unique_values`, other
 * columns, or a change of most rows. Then the rows that were left out are put back.
 *
 * Either way the draft is finished as an image. What differs between that and the base becomes the
 * new layer (layering.c).
 */
#pragma once

#include "daemon/build/rows/draft.h"
#include "daemon/build/rows/matcher.h"

enum delta_mode {
    DELTA_WHOLE,     /* the draft has every row */
    DELTA_CHANGES,   /* it lacks the base's rows that are marked ROW_STAYS */
    DELTA_INCREMENT, /* it lacks those that are not marked ROW_DRAFTED */
};

enum row_mark {
    ROW_STAYS,   /* the new version has its key */
    ROW_DRAFTED, /* the draft has had its key, and so decides what becomes of it */
};

/* All zeros for a build without a base. */
struct delta {
    struct draft *draft;
    const struct layer_stack *base;
    enum delta_mode mode;
    struct matcher matcher;
    struct buffer unpacked;

    /* A bit for each byte of each layer. A record is longer than two, so it has both marks. */
    struct region marks[MOST_LAYERS];
    uint64_t staying; /* how many rows are marked ROW_STAYS */

    /* The base's rows that were left out, or that an increment has touched, as they came: the
     * difference to the row before as a varint, and their lines. */
    struct region log;
    size_t log_size;
    row_id last_logged;
    struct line_map logged_lines;
};

/* For an empty draft. `base` outlives the build. An increment's was built under the same rules. */
bool delta_start(struct delta *delta, struct draft *draft, const struct layer_stack *base,
                 bool is_increment, struct error *err);

/* In place of records_append to the draft, unless the mode is DELTA_WHOLE. */
static inline bool delta_add(struct delta *delta, const struct row_key *key, size_t value_count,
                             uint64_t input_line, struct error *err)
{
    struct matcher *matcher = &delta->matcher;
    return records_append(&matcher->waiting, key, delta->draft->values, value_count, 0, err) &&
           matcher_added(matcher, input_line, err);
}

/* After the last row, and before the draft is finished. */
bool delta_end(struct delta *delta, const struct draft_columns *columns, struct error *err);

/* Replaces the draft's finished image by the base's layers and one with the changes, unless the
 * image is the whole table and a layer would save little. */
bool delta_layer(struct delta *delta, const struct draft_columns *columns,
                 struct layer_stack *stack, struct error *err);

void delta_free(struct delta *delta);

/* The rest is shared by the two files. */

static inline bool delta_is_marked(const struct delta *delta, row_id row, enum row_mark mark)
{
    uint64_t bit = row_offset(row) + mark;
    return delta->marks[row_layer_number(row)].data[bit / 8] >> bit % 8 & 1;
}

static inline void delta_set_mark(struct delta *delta, row_id row, enum row_mark mark, bool is_set)
{
    if (delta_is_marked(delta, row, mark) == is_set)
        return;
    uint64_t bit = row_offset(row) + mark;
    ((uint8_t *)delta->marks[row_layer_number(row)].data)[bit / 8] ^= 1U << bit % 8;
    if (mark == ROW_STAYS)
        delta->staying += is_set ? 1 : -1;
}

/* Fails if what was read from the base into `unpacked` must not be used. */
bool delta_check_unpacked(const struct delta *delta, struct error *err);

bool delta_reserve_marks(struct delta *delta, struct error *err);

/* Where a walk over the log stands; starts as zeros. */
struct log_cursor {
    size_t offset;
    row_id row;
};

/* NO_ROW after the last. */
row_id delta_next_logged(const struct delta *delta, struct log_cursor *cursor);

/* Whether a layer with these columns may lie on the base. */
bool delta_fits_base(const struct delta *delta, const struct draft_columns *columns);
