/*
 * Builds a layer's reverse index (proto/image/rows/reverse.h), for a build and for a merge alike.
 * There are two steps, since the layer may move when it grows.
 */
#pragma once

#include <stdatomic.h>

#include "daemon/base/memory.h"
#include "daemon/build/rows/pairs.h"

/* A pair for each value of each row. Zeros to begin with, but for `memory.folder`. */
struct value_pairs {
    struct region memory;
    uint64_t count;
    uint64_t shared[2]; /* the first two records of some value that several have, or zeros */
    char shared_value[QUOTED_SIZE];
};

/* Reads the values of a layer that is complete but for this index. `cancelled` may be NULL. */
bool reverse_collect(struct value_pairs *pairs, const struct row_layout *layer,
                     const atomic_bool *cancelled, struct error *err);

/* Appends the index to that layer, which ends at `*end`, and notes it in the header. */
bool reverse_write(const struct value_pairs *pairs, struct region *layer, size_t *end,
                   struct error *err);
