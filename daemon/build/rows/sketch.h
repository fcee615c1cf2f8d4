/* Estimates how many different keys have passed, to within a few percent (HyperLogLog). */
#pragma once

#include <math.h>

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

static inline double sketch_estimate(const struct sketch *sketch)
{
    const double registers = SKETCH_REGISTERS;
    double sum = 0;
    unsigned unused = 0;
    for (size_t i = 0; i < SKETCH_REGISTERS; i++) {
        sum += 1.0 / (double)(UINT64_C(1) << sketch->ranks[i]);
        unused += !sketch->ranks[i];
    }
    double estimate = 0.7213 * registers * registers / sum;
    /* For few keys, the share of unused registers says more. */
    return unused && estimate < 2.5 * registers ? registers * log(registers / unused) : estimate;
}
