/* Keeping a spreadsheet from running the cells of a CSV export. */
#pragma once

#include "proto/text.h"

/* Put in front of a cell, it makes a spreadsheet take the cell as text. */
#define FORMULA_ESCAPE '\''

/* The part of the next function that few cells get to. */
bool formula_starts(struct text text);

static inline bool would_run_as_formula(struct text text)
{
    unsigned char first = text.size ? (unsigned char)text.data[0] : '0';
    return ((first < '0') | (first == '=') | (first == '@')) && formula_starts(text);
}
