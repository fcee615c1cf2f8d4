/* Splits one CSV or TSV row into its fields. */
#pragma once

#include "daemon/reader/input.h"
#include "proto/vector.h"

struct csv_dialect {
    struct text delimiter;
    bool quoting;
    bool backslash; /* it escapes the next byte, and spaces around a cell are part of it */
};

static inline struct csv_dialect csv_dialect_of(const struct read_options *options,
                                                const char *delimiter)
{
    return (struct csv_dialect){text_of(delimiter), options->quoting,
                                options->escape == ESCAPE_BACKSLASH};
}

/* A tab, or Hive's Ctrl-A. Text hardly holds these, so such files are mostly written unquoted. */
static inline bool csv_is_tabular(struct text delimiter)
{
    return delimiter.size == 1 && (*delimiter.data == '\t' || *delimiter.data == '\1');
}

/* Quotes, backslashes and control characters. Flipping bit 1 puts the quote right after the control
 * characters, and flipping the sign makes them the lowest, so one comparison finds both. */
static inline byte_vector csv_special_bytes(byte_vector bytes)
{
    return ((bytes ^ (signed char)0x82) < (signed char)0xA1) | (bytes == '\\');
}

struct csv_field {
    struct text text;
    enum cell_kind kind;
    bool encoded; /* `text` still has doubled quotes or escapes; see csv_decode */
    bool quoted;
};

struct csv_row {
    struct csv_field *fields;
    size_t capacity; /* fields beyond it are only counted */

    size_t count;
    size_t text_size;     /* of all fields together */
    uint64_t line_breaks; /* inside quotes or escaped */
    const char *end;      /* at its line break, or the end of the file */
    const char *quote;    /* the opening quote of a field that is malformed */
    bool text_beyond_capacity;
    bool encoded;
    bool has_backslash; /* outside quotes */
    bool has_nul;       /* likewise */
    char ending;        /* the first byte of its line break, or NUL at the end of the file */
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

/* Writes the text between a cell's quotes with each pair as one, and returns its end. */
char *csv_undouble_quotes(char *to, struct text text);

/* Undoes doubled quotes and escapes. The text lasts until the input's scratch is used again. */
bool csv_decode(const struct csv_dialect *dialect, struct csv_row *row, struct input *input,
                struct error *err);
