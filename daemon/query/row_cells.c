#include "daemon/query/row_cells.h"

bool row_cells_begin(struct row_cells *cells, const struct image *image, const uint32_t *columns,
                     size_t count)
{
    size_t width = image->column_count;
    size_t places_size = (width + 1) * sizeof *cells->places;
    char *storage = buffer_reserve(&cells->storage, places_size + width * sizeof *cells->present);
    if (!storage)
        return false;
    struct cell_place *places = cells->places = (struct cell_place *)storage;
    cells->present = (uint32_t *)(storage + places_size);
    cells->image = image;
    cells->count = 0;

    for (uint32_t column = 0; column <= width; column++) {
        bool wanted = !columns && column >= image->key_count && column < width;
        places[column] = (struct cell_place){.next_wanted = wanted ? column : NO_COLUMN};
    }
    for (size_t i = 0; columns && i < count; i++)
        if (columns[i] < width)
            places[columns[i]].next_wanted = columns[i];
    for (size_t column = width; column-- > 0;)
        if (places[column].next_wanted == NO_COLUMN)
            places[column].next_wanted = places[column + 1].next_wanted;
    return true;
}

void row_cells_read(struct row_cells *cells, row_id row)
{
    const struct image *image = cells->image;
    struct cell_place *places = cells->places;
    struct cell_cursor cursor = {0};
    uint32_t count = 0;
    for (uint32_t i = 0; i < cells->count; i++)
        places[cells->present[i]].size = 0;
    cells->json.size = 0;
    for (uint32_t column = 0; (column = places[column].next_wanted) != NO_COLUMN; column++) {
        size_t start = cells->json.size;
        if (image->ops->write_cell(image, row, column, &cursor, &cells->json)) {
            places[column].start = start;
            places[column].size = cells->json.size - start;
            cells->present[count++] = column;
        } else if (cursor.absent < image->column_count - column) {
            column += cursor.absent;
        }
    }
    cells->count = count;
}

void row_cells_free(struct row_cells *cells)
{
    buffer_free(&cells->json);
    buffer_free(&cells->storage);
}
