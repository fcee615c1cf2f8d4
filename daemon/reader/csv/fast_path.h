/* Reads the plain CSV rows: those that are well formed and have no escapes, as nearly all are. */
#pragma once

#include "daemon/reader/csv/rows.h"

struct csv_fast_path {
    struct csv_fast_field *fields; /* NULL if this file's rows never qualify */
    struct cell *cells;            /* a batch, a spare column, and a row */
    struct batch_column *batch;
    size_t batch_rows;
    const struct csv_columns *columns;
    struct csv_rows *rows;
    char delimiter;
    bool quoting;
    bool trims;
};

/* False without memory. */
bool csv_fast_path_init(struct csv_fast_path *fast, struct csv_rows *rows,
                        const struct csv_dialect *dialect);

/* Consumes rows up to the first that is not plain, or that is close to the window's end. Doubled
 * quotes are plain once the file is known to have them. */
bool csv_fast_path_take(const struct csv_fast_path *fast, bool doubles_quotes, struct input *input,
                        struct input_window *window, struct error *err);

void csv_fast_path_free(struct csv_fast_path *fast);
