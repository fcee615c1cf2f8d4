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

/* The pause before another try. It doubles with each failure before the last, up to `longest`. */
static inline int64_t back_off(int64_t first, int64_t longest, unsigned earlier_failures)
{
    enum { MOST_DOUBLINGS = 30 };
    return earlier_of(first << earlier_of(earlier_failures, MOST_DOUBLINGS), longest);
}
