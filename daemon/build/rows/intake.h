/* Turns a row's cells into a key and values as they are stored, applying the rules for each. */
#pragma once

#include "daemon/build/rows/columns.h"
#include "daemon/build/rows/draft.h"

struct intake {
    struct draft *draft;
    const struct columns *columns;
    bool plain_rules; /* no rule changes or drops a plain string, be it key or value */
    struct key_part *parts;
    struct buffer escaped; /* the values of this row that needed escapes */

    /* The latest row. Its values are the draft's. */
    bool skipped;
    struct row_key key;
    size_t value_count;
};

bool intake_init(struct intake *intake, struct draft *draft, const struct columns *columns,
                 struct error *err);

bool intake_any_row(struct intake *intake, const struct cell *cells, size_t count,
                    struct error *err);

/* The short way, for a row of plain strings in the table's order. False for any other row. */
ALWAYS_INLINE bool intake_plain_row(struct intake *intake, const struct cell *cells, size_t count)
{
    const uint32_t *numbers = intake->columns->numbers;
    struct value *const values = intake->draft->values;
    struct value *value = values;
    const struct cell *key = NULL;
    uint32_t previous = 0;
    size_t size = 0;
    for (const struct cell *cell = cells; cell < cells + count; cell++) {
        uint32_t column = numbers[cell->column];
        size += cell->text.size;
        if (UNLIKELY(cell->kind != CELL_PLAIN))
            return false;
        if (column == 0) {
            key = cell;
            continue;
        }
        if (UNLIKELY(column < previous || column == COLUMN_IGNORED))
            return false;
        *value++ = (struct value){cell->text, column - 1, true};
        previous = column;
    }
    const struct limits *limits = intake->draft->limits;
    if (UNLIKELY(!key || key->text.size > limits->key || size > limits->row))
        return false;
    intake->skipped = false;
    intake->key = (struct row_key){key->text, TEXT(""), false};
    intake->value_count = (size_t)(value - values);
    return true;
}

/* The columns have met the row. Errors do not say where it is. */
ALWAYS_INLINE bool intake_row(struct intake *intake, const struct cell *cells, size_t count,
                              struct error *err)
{
    return (intake->plain_rules && intake_plain_row(intake, cells, count)) ||
           intake_any_row(intake, cells, count, err);
}

void intake_free(struct intake *intake);
