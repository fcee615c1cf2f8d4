/*
 * Some cells of one row at a time, as JSON. A row can only be read forwards, so this reads it once
 * and lets its user take the cells in any order. All zeros to begin with.
 */
#pragma once

#include "proto/image/image.h"

struct cell_place {
    size_t start;
    size_t size;          /* 0 if the row lacks the cell */
    uint32_t next_wanted; /* the first column from this one on that is read */
};

struct row_cells {
    const struct image *image;
    struct cell_place *places; /* one for each column, and one more */
    uint32_t *present;         /* the wanted columns that the row has, in the image's order */
    uint32_t count;            /* of those */
    struct buffer json;
    struct buffer storage;
};

/* Chooses the columns to read, and passes over numbers that are no column. With NULL it reads all
 * but the key's. It may be called again. False if there is no memory. */
bool row_cells_begin(struct row_cells *cells, const struct image *image, const uint32_t *columns,
                     size_t count);

/* If `json.failed` is set afterwards, the cells must not be used. */
void row_cells_read(struct row_cells *cells, row_id row);

/* Empty if the row lacks the cell. It lasts until the next read. */
static inline struct text row_cells_json(const struct row_cells *cells, uint32_t column)
{
    if (column >= cells->image->column_count || !cells->places[column].size)
        return TEXT("");
    return (struct text){buffer_text(&cells->json).data + cells->places[column].start,
                         cells->places[column].size};
}

void row_cells_free(struct row_cells *cells);
