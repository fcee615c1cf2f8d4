/*
 * Compares what two versions answer for a key. Their columns may differ, and the order of columns
 * makes no difference. All zeros to begin with.
 */
#pragma once

#include "daemon/query/row_cells.h"
#include "proto/query/options.h"

struct compared_side {
    const struct image *image;
    struct projection projection;
    struct buffer projected; /* of uint32_t: the columns asked for that this version has */
    struct buffer compared;  /* of uint32_t: in step with the other side's; NO_COLUMN if absent */
    struct buffer json;
    struct row_cells cells;
};

struct comparison {
    struct compared_side before;
    struct compared_side after;
    bool by_cell;        /* answers have several columns, which are matched by name */
    struct text unknown; /* a column that is asked for and that neither has; else `data` is NULL */
};

/* Resolves `column`, `columns` and `whole_rows` in both images. It may be called again. */
void comparison_begin(struct comparison *comparison, const struct image *before,
                      const struct image *after, const struct query_options *options);

/* Either row may be NO_ROW. */
bool comparison_differs(struct comparison *comparison, row_id before, row_id after);

/* Appends what a lookup of the row gives, or null for NO_ROW. */
void comparison_write(const struct compared_side *side, row_id row, struct buffer *out);

/* Whether an allocation has failed, which makes the results void. */
bool comparison_lacks_memory(const struct comparison *comparison);

void comparison_free(struct comparison *comparison);
