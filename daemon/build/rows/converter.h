/* Converts a reader's cells to the key and values that are stored, applying the table's rules. */
#pragma once

#include "daemon/build/rows/columns.h"
#include "daemon/build/rows/draft.h"
#include "proto/number.h"

struct row_converter {
    struct draft *draft;
    struct column_map *columns;
    bool plain_rules; /* no rule changes or drops a plain string, be it key or value */
    struct key_part *parts;
    struct buffer escaped; /* the values of this row that needed escapes */

    /* The latest row. Its values are the draft's. */
    bool skipped;
    bool deletes; /* its key, by `delete_when` */
    struct row_key key;
    size_t value_count;
};

bool converter_init(struct row_converter *converter, struct draft *draft,
                    struct column_map *columns, struct error *err);

bool converter_any_row(struct row_converter *converter, const struct cell *cells, size_t count,
                       struct error *err);

/* Whether a cell that is no plain string is JSON that is stored as it stands. */
ALWAYS_INLINE bool converter_is_plain_json(const struct row_converter *converter,
                                           const struct cell *cell, bool is_key)
{
    if (is_key)
        return cell->kind == CELL_NUMBER && number_is_plain(cell->text);
    if (converter->draft->rules->values_as_text)
        return false;
    return cell->kind == CELL_JSON || cell->kind == CELL_NULL ||
           (cell->kind == CELL_NUMBER && !number_has_leading_zero(cell->text));
}

/* The fast path, for a row in the table's order whose cells need no change. False for any other. */
ALWAYS_INLINE bool converter_plain_row(struct row_converter *converter, const struct cell *cells,
                                       size_t count)
{
    const uint32_t *numbers = converter->columns->numbers;
    struct cell_value *const values = converter->draft->values;
    struct cell_value *value = values;
    const struct cell *key = NULL;
    uint32_t previous = 0;
    size_t size = 0;
    for (const struct cell *cell = cells; cell < cells + count; cell++) {
        uint32_t column = numbers[cell->column];
        size += cell->text.size;
        bool is_string = cell->kind == CELL_PLAIN;
        if (!is_string && !converter_is_plain_json(converter, cell, column == 0))
            return false;
        if (column == 0) {
            key = cell;
            continue;
        }
        if (UNLIKELY(column < previous || column == COLUMN_IGNORED))
            return false;
        struct text text = cell->kind == CELL_NULL ? TEXT("null") : cell->text;
        *value++ = (struct cell_value){text, column - 1, is_string};
        previous = column;
    }
    const struct limits *limits = converter->draft->limits;
    if (UNLIKELY(!key || key->text.size > limits->key || size > limits->row))
        return false;
    converter->skipped = false;
    converter->key = (struct row_key){key->text, TEXT(""), key->kind == CELL_NUMBER};
    converter->value_count = (size_t)(value - values);
    return true;
}

/* Call it after columns_map_row. The caller adds the file and line to an error. */
ALWAYS_INLINE bool converter_row(struct row_converter *converter, const struct cell *cells,
                                 size_t count, struct error *err)
{
    return (converter->plain_rules && converter_plain_row(converter, cells, count)) ||
           converter_any_row(converter, cells, count, err);
}

void converter_free(struct row_converter *converter);
