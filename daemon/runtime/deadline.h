/* Deadlines, in the milliseconds of monotonic_ms(). */
#pragma once

#include <stdint.h>

#define NEVER INT64_MAX

static inline int64_t earlier_of(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t later_of(int64_t a, int64_t b)
{
    return a > b ? a : b;
}
