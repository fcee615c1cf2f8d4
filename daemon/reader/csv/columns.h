/* A CSV file's column names, and which field goes to which of the sink's columns. */
#pragma once

#include "daemon/reader/csv/split.h"

/* A field that the sink wants, and the column that it goes to. */
struct csv_mapping {
    uint32_t field;
    uint32_t column;
    bool is_key;
};

struct csv_columns {
    struct text *names; /* empty for an unnamed column */
    size_t width;
    size_t named;
    size_t needed;     /* fields up to the last named one */
    size_t names_size; /* of all names together */
    struct csv_mapping *mappings;
    size_t mapping_count;
    bool has_duplicates; /* two mappings have the same column */
};

/* Takes the names from `header` or, if that is NULL, from the `header` setting. */
bool csv_columns_init(struct csv_columns *columns, const struct csv_row *header,
                      struct input *input, struct error *err);

enum csv_repeat { REPEAT_NONE, REPEAT_EXACT, REPEAT_REORDERED };

enum csv_repeat csv_columns_compare(const struct csv_columns *columns, const struct csv_row *row,
                                    bool loosely);

/* Whether a row repeats the header, as in concatenated files. Line 1 is a row only if `header` is
 * set, and may still be a header in another spelling. */
static inline enum csv_repeat csv_columns_repeated(const struct csv_columns *columns,
                                                   const struct csv_row *row, uint64_t line)
{
    if (line != 1 && row->text_size != columns->names_size)
        return REPEAT_NONE;
    return csv_columns_compare(columns, row, line == 1);
}

/* The name of a field that goes to this column. */
struct text csv_columns_name(const struct csv_columns *columns, uint32_t column);

void csv_columns_free(struct csv_columns *columns);
