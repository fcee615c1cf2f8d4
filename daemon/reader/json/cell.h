/* A scanned JSON value as a cell. */
#pragma once

#include "daemon/base/row.h"
#include "proto/json_scan.h"

static inline enum cell_kind json_cell_kind(const struct scanned *value)
{
    switch (value->kind) {
    case SCAN_STRING:
        return value->escaped ? CELL_TEXT : CELL_PLAIN;
    case SCAN_NUMBER:
        return CELL_NUMBER;
    case SCAN_NULL:
        return CELL_NULL;
    default:
        return CELL_JSON;
    }
}

/* `scratch` needs room for twice the value's text, so that it does not move. */
static inline struct cell json_cell(const struct scanned *value, uint32_t column,
                                    struct buffer *scratch)
{
    struct cell cell = {value->text, column, json_cell_kind(value)};
    size_t start = scratch->size;
    if (cell.kind == CELL_TEXT)
        scanned_append_text(scratch, value);
    else if (cell.kind == CELL_JSON)
        scanned_append_json(scratch, value);
    else
        return cell;
    cell.text = (struct text){scratch->data + start, scratch->size - start};
    return cell;
}
