/* The rows below a CSV file's header. */
#pragma once

#include "daemon/reader/csv/plain.h"

struct csv_rows {
    struct input *input;
    struct csv_dialect dialect;
    struct csv_columns columns;
    struct csv_plain plain;
    struct csv_record record;
    struct cell *cells;
};

/* `header` is NULL if the `header` setting stands for it. `delimiter` outlives the rows. */
bool csv_rows_init(struct csv_rows *rows, struct input *input, const char *delimiter,
                   const struct csv_record *header, struct error *err);

enum step csv_rows_take(struct csv_rows *rows, struct window *window, struct error *err);

void csv_rows_free(struct csv_rows *rows);
