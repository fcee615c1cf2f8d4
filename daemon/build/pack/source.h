/* The layers that a merge reads, opened as an image of their own. */
#pragma once

#include "daemon/build/pack/merge.h"
#include "proto/image/rows/checked.h"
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

static inline bool layer_has_plain_texts(const struct row_layout *layer)
{
    return !(layer->header->features & (FEATURE_CODECS | FEATURE_SPELLED_KEYS));
}

/* A walk over the records that the merged layer will have; starts as zeros. */
struct merge_source_walk {
    struct row_cursor cursor;
    uint64_t count;
    row_id row;
    struct record record; /* it lasts until `scratch` is used again */
    /* The record is in its plain form, but one of the lowest layer may keep its codes in this
     * dictionary. That spares each pass a search for every repeated value. */
    const struct dictionary *dictionary;
};

/* False at the end and after a failure, so call merge_source_check then. */
ALWAYS_INLINE bool merge_source_next(struct merge_source *source, struct merge_source_walk *walk)
{
    walk->row = (source->request->first ? stack_next_record : rows_next)(
        source->image, &walk->cursor, &source->scratch);
    if (!walk->row)
        return false;
    const struct row_layout *layer = row_layer(source->image, walk->row);
    walk->dictionary = layer_dictionary(layer);
    walk->record = row_layer_number(walk->row) == 0 && layer_has_plain_texts(layer)
                       ? record_at(layer->base + row_offset(walk->row))
                       : rows_unpack(source->image, walk->row, &source->scratch);
    return ++walk->count % SOURCE_CHECK_EVERY ? !source->scratch.failed
                                              : merge_source_check(source, &(struct error){0});
}

/* A walk over the cells of a record, as cells_take, through all its file rows if it is `collected`.
 */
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
