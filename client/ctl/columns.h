/* Text in aligned columns. All zeros is an empty table. */
#pragma once

#include "proto/buffer.h"

enum { MAX_COLUMNS = 12 };

struct text_columns {
    struct buffer cells; /* each ends in a tab, each row in a line end */
    size_t widths[MAX_COLUMNS];
    size_t next;
};

void columns_add(struct text_columns *columns, const char *format, ...) PRINTF_LIKE(2, 3);
void columns_end_row(struct text_columns *columns);

/* Adds a whole row, from names with a space between them. */
void columns_head(struct text_columns *columns, const char *names);

/* Prints the table and frees it. */
void columns_print(struct text_columns *columns);
