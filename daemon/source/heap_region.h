/*
 * Like `struct region`, memory that is charged to the budget, but on the heap: mapping and
 * unmapping pages would be most of what an idle poll of a small folder costs. All zeros is empty.
 */
#pragma once

#include "proto/error.h"

struct heap_region {
    char *data;
    size_t capacity;
};

/* `data` may move, and what it gains is not zeroed. */
bool heap_region_reserve(struct heap_region *region, size_t size, struct error *err);
void heap_region_free(struct heap_region *region);
