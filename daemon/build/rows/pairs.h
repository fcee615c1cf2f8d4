/* Sorts pairs of numbers in place, in linear time: by `major`, then by `minor`. */
#pragma once

#include "proto/image/rows/reverse.h"

void pairs_sort(struct sort_pair *pairs, size_t count);
