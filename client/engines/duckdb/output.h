/* Writes liblookup's cells into a vector of DuckDB. */
#pragma once

#include "client/engines/duckdb/api.h"
#include "client/lookup.h"

void output_null(duckdb_vector vector, idx_t row);

/* Cell i goes to row `rows[i]` of a VARCHAR vector, or without `rows` to row `first + i`. A miss
 * becomes NULL. */
bool output_strings(duckdb_vector vector, const struct lookup_cells *cells, size_t count,
                    const idx_t *rows, idx_t first, struct error *err);

static inline bool cell_has_value(const struct lookup_cells *cells, size_t index)
{
    return cells->types[index] != LOOKUP_MISSING && cells->types[index] != LOOKUP_NULL;
}

static inline struct text cell_text(const struct lookup_cells *cells, size_t index)
{
    return text_between(cells->data + cells->offsets[index],
                        cells->data + cells->offsets[index + 1]);
}
