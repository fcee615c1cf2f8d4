/* Writes one group of a layer's intervals (proto/image/match/intervals.h). */
#pragma once

#include "daemon/base/memory.h"
#include "proto/image/match/intervals.h"

/* A record of the group. */
struct ranged_row {
    struct span span;
    uint64_t offset : 61;
    uint64_t is_alias : 1; /* the group is not that of its own key */
    uint64_t is_tombstone : 1;
    uint64_t is_covered : 1;
};

/* The section as it grows, and working space. The regions start empty, with their folder set. */
struct flattener {
    struct region out;
    size_t size;
    unsigned row_size;
    bool lists_covered;
    uint32_t deleted_depth; /* the most tombstones that a sweep has had on its stack */
    struct region order;
    struct region stack;
    struct region winners;
};

/* Appends the group of these rows, whose spans all have points of this width. */
bool flatten_group(struct flattener *flattener, struct text name, unsigned width,
                   struct ranged_row *rows, size_t count, struct error *err);

/* Frees the working space, which leaves `out`. */
void flattener_rest(struct flattener *flattener);
