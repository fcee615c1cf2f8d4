#include "client/lib/cells.h"

#include <stdlib.h>

#include "client/lib/unquote.h"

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

static enum lookup_type type_of_json(struct text json)
{
    static const enum lookup_type types[] = {
        [VALUE_NULL] = LOOKUP_NULL,
        [VALUE_NUMBER] = LOOKUP_NUMBER,
        [VALUE_BOOLEAN] = LOOKUP_BOOLEAN,
        [VALUE_NESTED] = LOOKUP_JSON,
    };
    if (!json.size)
        return LOOKUP_MISSING;
    return json.data[0] == '"' ? LOOKUP_STRING : types[image_json_type(json)];
}

void cells_add_json(struct cell_column *column, struct buffer *json, const size_t *ends,
                    size_t count)
{
    char *types = buffer_reserve(&column->types, count);
    int64_t *offsets = (int64_t *)buffer_reserve(&column->offsets, count * sizeof *offsets);
    if (!types || !offsets || !unquote_reserve(json, &column->data, 0)) {
        column->data.failed = true;
        return;
    }
    const char *from = json->data;
    char *data = column->data.data, *to = data + column->data.size;
    for (size_t i = 0, start = 0; i < count; start = ends[i++]) {
        struct text cell = {from + start, ends[i] - start};
        enum lookup_type type = type_of_json(cell);
        if (type > LOOKUP_NULL)
            to = unquote(to, cell);
        types[i] = (char)type;
        offsets[i] = to - data;
    }
    column->types.size += count;
    column->offsets.size += count * sizeof *offsets;
    column->data.size = (size_t)(to - data);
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
