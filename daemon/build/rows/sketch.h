/* Estimates how many different keys have passed, to within a few percent (HyperLogLog). */
#pragma once

#include "proto/bytes.h"

enum { SKETCH_BITS = 12, SKETCH_REGISTERS = 1 << SKETCH_BITS };

/* Starts as zeros. */
struct sketch {
    uint8_t ranks[SKETCH_REGISTERS];
};

ALWAYS_INLINE void sketch_add(struct sketch *sketch, uint64_t hash)
{
    uint8_t *kept = &sketch->ranks[hash % SKETCH_REGISTERS];
    uint8_t rank = (uint8_t)(__builtin_clzll(hash | (SKETCH_REGISTERS - 1)) + 1);
    if (UNLIKELY(rank > *kept))
        *kept = rank;
}

double sketch_estimate(const struct sketch *sketch);
