/* Turns a worksheet's XML into rows of cells for a grid. */
#pragma once

#include "daemon/reader/csv/cell_grid.h"
#include "daemon/reader/xlsx/strings.h"
#include "daemon/reader/xlsx/styles.h"

/* What all sheets of a workbook refer to. */
struct sheet_context {
    struct input *input;
    struct archive_members *members;
    struct shared_strings strings;
    struct cell_styles styles;
    bool counts_from_1904;
};

/* With `probe`, it only looks for the header, and says what it found. Errors name the workbook. */
bool sheet_read(struct sheet_context *context, const struct archive_member *part,
                enum grid_probe *probe, struct error *err);
