/* Writes one group of a layer's intervals (proto/image/match/intervals.h). */
#pragma once

#include "daemon/base/memory.h"
#include "proto/image/match/intervals.h"

/* A record of the group. */
struct ranged_row {
    struct span span;
    uint64_t offset : 62;
    uint64_t is_tombstone : 1;
    uint64_t is_covered : 1;
};

/* The section as it grows, and working space. The regions start empty, with their folder set. */
struct flattener {
    struct region out;
    size_t size;
    unsigned row_size;
    uint64_t seed;
    bool lists_covered;
    uint32_t deleted_depth; /* the most tombstones that a sweep has had on its stack */
    struct region stack;
    struct region starts;
    struct region winners;
};

/* Sorts the rows, whose spans all have points of this width, and appends their group. */
bool flatten_group(struct flattener *flattener, struct text name, unsigned width,
                   struct ranged_row *rows, size_t count, struct error *err);

void flattener_free(struct flattener *flattener);
