/*
 * Reads rows that arrive as cells, as a workbook's do, by the rules of a CSV file: it finds the
 * header below any titles, passes over what is no data, and gives the rest to the input's sink.
 */
#pragma once

#include "daemon/reader/input.h"

struct cell_grid;

/* A grid that is `probing` only looks for the header, and never calls the sink. */
struct cell_grid *cell_grid_create(struct input *input, bool probing, struct error *err);

/*
 * Each cell's `column` is its place in the row, from 0 and rising. Empty rows may be left out, and
 * so may empty cells, which become null outside the key. `line` is the row's number, from 1. The
 * cells are copied if the row has to wait.
 */
bool cell_grid_add_row(struct cell_grid *grid, const struct cell *cells, size_t count,
                       uint64_t line, struct error *err);

/* After the last row. */
bool cell_grid_finish(struct cell_grid *grid, struct error *err);

enum grid_probe {
    GRID_UNDECIDED, /* it needs more rows, or cell_grid_finish */
    GRID_EMPTY,
    GRID_LACKS_KEY, /* reading it would be refused, with a list of its columns */
    GRID_HAS_KEY,   /* or the settings find the key by its place */
};

enum grid_probe cell_grid_probe(const struct cell_grid *grid);

void cell_grid_free(struct cell_grid *grid);
