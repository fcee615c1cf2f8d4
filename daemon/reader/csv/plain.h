/* The short way for the CSV rows that need no decoding and no judgement, which is nearly all. */
#pragma once

#include "daemon/reader/csv/columns.h"

struct csv_plain {
    struct plain_field *fields; /* NULL if this file's rows never qualify */
    struct cell *cells;
    const struct csv_columns *columns;
    char delimiter;
    bool quoting;
};

/* False without memory. */
bool csv_plain_init(struct csv_plain *plain, const struct csv_columns *columns,
                    const struct csv_dialect *dialect);

/* Consumes rows up to the first that is not plain, or that is close to the window's end. */
bool csv_plain_take(const struct csv_plain *plain, struct input *input, struct window *window,
                    struct error *err);

void csv_plain_free(struct csv_plain *plain);
