/* Whether lookups in two versions give the same, although their columns may differ. */
#pragma once

#include "daemon/api/options.h"
#include "proto/image/image.h"

struct side {
    const struct image *image;
    struct projection projection;
    struct buffer projected; /* of uint32_t: the columns asked for that this version has */
    struct buffer compared;  /* of uint32_t: in step with the other side's; NO_COLUMN if absent */
    struct buffer json;
    struct cell_cursor cursor;
};

/* All zeros but for the two tables to begin with. */
struct comparison {
    struct side before;
    struct side after;
    bool by_cell;
};

/* A column that only one version has is fine; one that neither has is ERROR_BAD_REQUEST. */
bool comparison_begin(struct comparison *comparison, const struct options *options,
                      struct error *err);

bool comparison_differs(struct comparison *comparison, row_id before, row_id after);

/* Appends what a lookup gives, or null for NO_ROW. */
void side_write(const struct side *side, row_id row, struct buffer *out);

/* If so, what comparison_differs has said is void. */
bool comparison_failed(const struct comparison *comparison);

void comparison_free(struct comparison *comparison);
