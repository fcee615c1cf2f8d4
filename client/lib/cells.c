#include "client/lib/cells.h"

#include <stdlib.h>

bool cells_reset(struct cell_columns *set, size_t count)
{
    if (count > set->capacity) {
        struct cell_column *columns = reallocarray(set->columns, count, sizeof *columns);
        if (!columns)
            return false;
        memset(columns + set->capacity, 0, (count - set->capacity) * sizeof *columns);
        set->columns = columns;
        set->capacity = count;
    }
    set->count = count;
    for (size_t i = 0; i < count; i++) {
        struct cell_column *column = &set->columns[i];
        buffer_clear(&column->types);
        buffer_clear(&column->offsets);
        buffer_clear(&column->data);
        buffer_append(&column->offsets, &(int64_t){0}, sizeof(int64_t));
    }
    return true;
}

void cells_add_scanned(struct cell_column *column, const struct scanned *value)
{
    static const enum lookup_type types[] = {
        [SCAN_NULL] = LOOKUP_NULL,     [SCAN_BOOLEAN] = LOOKUP_BOOLEAN,
        [SCAN_NUMBER] = LOOKUP_NUMBER, [SCAN_STRING] = LOOKUP_STRING,
        [SCAN_ARRAY] = LOOKUP_JSON,    [SCAN_OBJECT] = LOOKUP_JSON,
    };
    if (value->kind != SCAN_NULL)
        scanned_append_text(&column->data, value);
    cells_end(column, types[value->kind]);
}

bool cells_hand_out(const struct cell_columns *set, struct lookup_cells *cells)
{
    for (size_t i = 0; i < set->count; i++) {
        const struct cell_column *column = &set->columns[i];
        if (column->types.failed || column->offsets.failed || column->data.failed)
            return false;
        cells[i] = (struct lookup_cells){(const uint8_t *)buffer_text(&column->types).data,
                                         (const int64_t *)column->offsets.data,
                                         buffer_text(&column->data).data};
    }
    return true;
}

void cells_free(struct cell_columns *set)
{
    for (size_t i = 0; i < set->capacity; i++) {
        buffer_free(&set->columns[i].types);
        buffer_free(&set->columns[i].offsets);
        buffer_free(&set->columns[i].data);
    }
    free(set->columns);
}
