/* Keeping a spreadsheet from running the cells of a CSV export. */
#pragma once

#include "proto/text.h"

/* Put in front of a cell, it makes a spreadsheet take the cell as text. */
#define FORMULA_ESCAPE '\''

bool would_run_as_formula(struct text text);
