/* Converts a reader's cells to the key and values that are stored, applying the table's rules. */
#pragma once

#include "daemon/build/rows/columns.h"
#include "daemon/build/rows/draft.h"
#include "proto/number.h"

struct row_converter {
    struct draft *draft;
    struct column_map *columns;
    bool plain_rules; /* no rule changes a plain string, or drops a row that has a key */
    bool plain_keys;  /* a key is one column, and a string is looked up as it is */
    struct key_part *parts;
    struct buffer escaped; /* the values of this row or batch that needed escapes */
    struct region batch;   /* the arrays of a value_batch */
    struct buffer made_keys;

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

/* The out-of-line part of converter_key. */
bool converter_any_key(struct row_converter *converter, struct error *err);

ALWAYS_INLINE bool converter_key_stands(const struct row_converter *converter, struct key_part part)
{
    return converter->plain_keys && part.text.size <= converter->draft->limits->key &&
           (!part.bare || number_is_plain(part.text));
}

/* Makes `key` from `parts`. */
ALWAYS_INLINE bool converter_key(struct row_converter *converter, struct error *err)
{
    struct key_part part = converter->parts[0];
    if (!converter_key_stands(converter, part))
        return converter_any_key(converter, err);
    converter->key = (struct row_key){part.text, TEXT(""), part.bare};
    return true;
}

/* False for a cell that is not plainly a part of a key. */
ALWAYS_INLINE bool converter_plain_part(const struct cell *cell, struct key_part *part)
{
    *part = (struct key_part){cell->text, cell->kind == CELL_NUMBER};
    return cell->kind <= CELL_NUMBER && cell->text.size;
}

ALWAYS_INLINE bool converter_is_plain_number(const struct cell *cell)
{
    return cell->kind == CELL_NUMBER && !number_has_leading_zero(cell->text);
}

/* Whether a value that is no plain string is JSON that is stored as it stands. */
ALWAYS_INLINE bool converter_is_plain_json(const struct row_converter *converter,
                                           const struct cell *cell)
{
    if (converter->draft->rules->values_as_text)
        return false;
    return cell->kind == CELL_JSON || cell->kind == CELL_NULL || converter_is_plain_number(cell);
}

/* The fast path, for a row in the table's order whose values need no change. It fills `parts` and
 * the values, and is false for any other row. */
ALWAYS_INLINE bool converter_plain_row(struct row_converter *converter, const struct cell *cells,
                                       size_t count)
{
    const uint32_t *numbers = converter->columns->numbers;
    const uint32_t key_count = converter->draft->style.parts;
    struct cell_value *const values = converter->draft->values;
    struct cell_value *value = values;
    uint32_t previous = 0;
    size_t size = 0;
    for (const struct cell *cell = cells; cell < cells + count; cell++) {
        uint32_t column = numbers[cell->column];
        size += cell->text.size;
        if (column < key_count) {
            if (UNLIKELY(!converter_plain_part(cell, &converter->parts[column])))
                return false;
            continue;
        }
        bool is_string = cell->kind == CELL_PLAIN;
        if ((!is_string && !converter_is_plain_json(converter, cell)) ||
            UNLIKELY(column < previous || column == COLUMN_IGNORED))
            return false;
        struct text text = cell->kind == CELL_NULL ? TEXT("null") : cell->text;
        *value++ = (struct cell_value){text, column - key_count, is_string};
        previous = column;
    }
    converter->skipped = false;
    converter->value_count = (size_t)(value - values);
    return count - converter->value_count == key_count && size <= converter->draft->limits->row;
}

/* Call it after columns_map_row. The caller adds the file and line to an error. */
ALWAYS_INLINE bool converter_row(struct row_converter *converter, const struct cell *cells,
                                 size_t count, struct error *err)
{
    return converter->plain_rules && converter_plain_row(converter, cells, count)
               ? converter_key(converter, err)
               : converter_any_row(converter, cells, count, err);
}

/* Declines rows that any rule might skip or refuse. `out` lasts until the next call. */
enum batch_outcome converter_batch(struct row_converter *converter, const struct row_batch *batch,
                                   struct value_batch *out, struct error *err);

void converter_free(struct row_converter *converter);
