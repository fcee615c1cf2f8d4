/* Reads a CSV or TSV file up to the end of its header, and finds its delimiter on the way. */
#pragma once

#include "daemon/reader/csv/columns.h"

/* Starts as zeros. The caller frees `columns`, whatever the outcome. */
struct csv_header {
    bool found;      /* then `columns` and the input's `delimiter` are set */
    bool has_rivals; /* it was refused because two lines could be it */
    bool quoted;     /* its first name is */
    struct csv_columns columns;
    char declared[4 + 1]; /* the one UTF-8 character of a `sep=` line */
};

/* A parser's step, for as long as the header is not found. */
enum parse_step csv_header_step(struct csv_header *header, struct input *input,
                                struct input_window *window, struct error *err);
