/* Compiler hints, and inline copying and comparing of short texts, for the hot paths. */
#pragma once

#include <stdint.h>

#include "proto/text.h"

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE static inline __attribute__((always_inline))

ALWAYS_INLINE struct text bytes_take(const char **at, size_t size)
{
    *at += size;
    return (struct text){*at - size, size};
}

/* Most keys and values are short: two moves that overlap cost less than a call to memcpy. */
ALWAYS_INLINE char *bytes_put(char *to, struct text text)
{
    size_t size = text.size;
    if (size - 16 <= 16) {
        memcpy(to, text.data, 16);
        memcpy(to + size - 16, text.data + size - 16, 16);
    } else if (size - 8 < 8) {
        memcpy(to, text.data, 8);
        memcpy(to + size - 8, text.data + size - 8, 8);
    } else if (size) {
        memcpy(to, text.data, size);
    }
    return to + size;
}

/* As text_equal, but without a call to memcmp for texts of 4 to 16 bytes. */
ALWAYS_INLINE bool bytes_equal(struct text a, struct text b)
{
    if (a.size != b.size)
        return false;
    size_t size = a.size;
    if (size - 8 <= 8)
        return !memcmp(a.data, b.data, 8) && !memcmp(a.data + size - 8, b.data + size - 8, 8);
    if (size - 4 < 4)
        return !memcmp(a.data, b.data, 4) && !memcmp(a.data + size - 4, b.data + size - 4, 4);
    return text_equal(a, b);
}
