/* The layers that a merge reads, opened as an image of their own. */
#pragma once

#include "daemon/build/pack/merge.h"
#include "proto/image/rows/stack.h"

struct merge_source {
    const struct merge_request *request;
    struct image *image;
    struct buffer scratch;
};

/* Fails if the merge is cancelled, a layer has turned out damaged, or `scratch` has failed. */
bool merge_source_check(const struct merge_source *source, struct error *err);

/* How many records lie between two such checks. */
enum { SOURCE_CHECK_EVERY = 4096 };

/* A walk over the records that the merged layer will have; starts as zeros. */
struct merge_source_walk {
    struct row_cursor cursor;
    uint64_t count;
    row_id row;
    struct record record; /* plain; it lasts until `scratch` is used again */
};

/* False at the end and after a failure, so call merge_source_check then. */
ALWAYS_INLINE bool merge_source_next(struct merge_source *source, struct merge_source_walk *walk)
{
    walk->row = (source->request->first ? stack_next_record : rows_next)(
        source->image, &walk->cursor, &source->scratch);
    if (!walk->row)
        return false;
    walk->record = rows_unpack(source->image, walk->row, &source->scratch);
    return ++walk->count % SOURCE_CHECK_EVERY ? !source->scratch.failed
                                              : merge_source_check(source, &(struct error){0});
}

/* A walk over the cells of a plain record, through all its file rows if it is `collected`. */
struct record_cells {
    struct payload rows;
    struct cell_reader cells;
};

ALWAYS_INLINE struct record_cells record_cells_of(struct payload payload, bool collected)
{
    return collected ? (struct record_cells){.rows = payload}
                     : (struct record_cells){.cells = cells_of(payload)};
}

ALWAYS_INLINE bool record_cells_next(struct record_cells *walk, struct cell_value *value)
{
    for (struct payload row; !cells_take(&walk->cells, value); walk->cells = cells_of(row))
        if (!payload_next(&walk->rows, &row))
            return false;
    return true;
}
