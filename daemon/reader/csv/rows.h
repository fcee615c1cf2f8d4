/* Takes the split rows below a header: passes over those that are no data, and emits the others. */
#pragma once

#include "daemon/reader/csv/columns.h"

enum { ANY_SECOND = 1 };

struct csv_rows {
    struct input *input;
    const struct csv_columns *columns;
    struct cell *cells;
    bool sparse;         /* a row has no width of its own, as in a workbook */
    bool doubts_remarks; /* a row that starts like a comment is refused */

    uint64_t count;        /* since the header */
    bool under_header;     /* a ruler or a row of types may come */
    bool has_hash_keys;    /* a row has started with #, so that marks no comment here */
    struct csv_row types;  /* a first row of type names, kept until the next row tells what it is */
    uint64_t types_line;   /* or 0 */
    uint64_t counted_line; /* of a row count, which must stay the last; or 0 */

    /* For each first byte of a line that may be no row, the second byte that makes it so. */
    char suspects[256];
};

/* `has_header` is false if the names come from the setting. Free the rows even after a failure. */
bool csv_rows_init(struct csv_rows *rows, struct input *input, const struct csv_columns *columns,
                   bool has_header, struct error *err);

/* Whether the next row must come through csv_rows_take, whatever it holds. */
static inline bool csv_rows_are_wary(const struct csv_rows *rows)
{
    return !rows->count || rows->counted_line;
}

/* Whether a line that has the header's width must come through csv_rows_take. It has two bytes. */
static inline bool csv_rows_suspect(const struct csv_rows *rows, const char *line)
{
    char second = rows->suspects[(unsigned char)*line];
    return __builtin_expect(second, 0) && (second == ANY_SECOND || second == line[1]);
}

/* A decoded row that has the header's width, at the input's line. */
bool csv_rows_take(struct csv_rows *rows, const struct csv_row *row, struct error *err);

/* For a line that lacks the header's width. True if it is no data, and has been counted so. */
bool csv_rows_pass_over(struct csv_rows *rows, struct text line);

/* At the end of the file. */
bool csv_rows_finish(struct csv_rows *rows, struct error *err);

void csv_rows_free(struct csv_rows *rows);
