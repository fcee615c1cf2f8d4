/* Spells a workbook's number as what its format makes of it. */
#pragma once

#include "daemon/reader/typed.h"
#include "daemon/reader/xlsx/styles.h"

enum { SPELLING_SIZE = TYPED_SIZE + PATTERN_SIZE };

/*
 * `stored` is followed by a NUL. The cell's text is then `stored` itself or lies in `spelling`.
 * False if it is no number.
 */
bool spell_stored_number(struct text stored, const struct number_format *format,
                         bool counts_from_1904, char spelling[SPELLING_SIZE], struct cell *cell);
