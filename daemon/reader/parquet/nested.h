/* Puts the entries of a column's leaves back together, as JSON. */
#pragma once

#include "daemon/reader/parquet/plan.h"

struct nested_writer {
    struct leaf *leaves;
    struct page_source *source;
    uint64_t longest; /* limits.row */

    /* Of the current row. */
    struct buffer json;
    const struct leaf *malformed; /* one with a value that cannot be spelled, or NULL */
};

/* Appends the column's value in the next row. */
bool nested_write(struct nested_writer *writer, const struct shape *column, struct error *err);
