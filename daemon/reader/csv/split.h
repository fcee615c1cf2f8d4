/* Splits one CSV or TSV row into its fields. */
#pragma once

#include "daemon/reader/input.h"

struct csv_dialect {
    struct text delimiter;
    bool quoting;
};

struct csv_field {
    struct text text;
    enum cell_kind kind;
    bool doubled_quotes; /* `text` still has them; see csv_undouble_quotes */
};

struct csv_row {
    struct csv_field *fields;
    size_t capacity; /* fields beyond it are only counted */

    size_t count;
    size_t text_size;     /* of all fields together */
    uint64_t line_breaks; /* inside quotes */
    const char *end;      /* at its line break, or the end of the file */
    const char *quote;    /* the opening quote of a field that is malformed */
    bool text_beyond_capacity;
    bool doubled_quotes;
    bool maybe_non_ascii;
};

enum csv_result { CSV_ROW, CSV_INCOMPLETE, CSV_UNCLOSED_QUOTE, CSV_TEXT_AFTER_QUOTE };

/* Splits the row that starts the window. */
enum csv_result csv_split(const struct csv_dialect *dialect, const struct input_window *window,
                          struct csv_row *row);

static inline size_t csv_stored_fields(const struct csv_row *row)
{
    return row->count < row->capacity ? row->count : row->capacity;
}

/* Turns each doubled quote into one. The text lasts until the input's scratch is used again. */
bool csv_undouble_quotes(struct csv_row *row, struct input *input, struct error *err);
