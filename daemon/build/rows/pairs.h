/* Sorting pairs of numbers in place, in linear time. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct pair {
    uint64_t major;
    uint64_t minor;
};

void pairs_sort(struct pair *pairs, size_t count);
