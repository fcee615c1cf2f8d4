/* Tells a row's strings from its other cells without unpacking any. */
#pragma once

#include "proto/image/image.h"

/* Sets `has_strings` for the columns in which the row is known to have a string. Puts the other
 * columns that it may have in `others`, in order, and returns how many. Both arrays have an element
 * for each column. The image may be of any kind. */
uint32_t rows_sort_out_strings(const struct image *image, row_id row, bool *has_strings,
                               uint32_t *others);
