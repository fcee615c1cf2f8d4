/* The storage behind `struct lookup_cells`. */
#pragma once

#include "client/lookup.h"
#include "proto/image/image.h"
#include "proto/json_scan.h"

struct cell_column {
    struct buffer types;
    struct buffer offsets; /* of int64_t, one more than there are cells */
    struct buffer data;
};

/* All zeros is empty. It keeps the memory of columns that are not in use. */
struct cell_columns {
    struct cell_column *columns;
    size_t count;
    size_t capacity;
};

/* Makes `count` empty columns. */
bool cells_reset(struct cell_columns *set, size_t count);

/* Ends a cell whose text has been appended to `data`. */
static inline void cells_end(struct cell_column *column, enum lookup_type type)
{
    int64_t end = (int64_t)column->data.size;
    buffer_append_byte(&column->types, (char)type);
    buffer_append(&column->offsets, &end, sizeof end);
}

void cells_add_scanned(struct cell_column *column, const struct scanned *value);

/* Adds `count` cells whose JSON lies end to end in `json`. One without any is a miss. */
void cells_add_json(struct cell_column *column, struct buffer *json, const size_t *ends,
                    size_t count);

/* False if an allocation has failed. */
bool cells_hand_out(const struct cell_columns *set, struct lookup_cells *cells);

void cells_free(struct cell_columns *set);
