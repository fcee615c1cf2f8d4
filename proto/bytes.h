/* Packing bytes that this folder alone reads. A varint has seven bits a byte, lowest first. */
#pragma once

#include <stdint.h>

#include "proto/buffer.h"

enum { VARINT_MAX = 10 };

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE static inline __attribute__((always_inline))

ALWAYS_INLINE uint64_t varint_take(const char **at)
{
    uint64_t byte = (uint8_t)(*(*at)++);
    if (LIKELY(byte < 0x80))
        return byte;
    uint64_t number = byte & 0x7f;
    for (unsigned shift = 7; byte >= 0x80; shift += 7) {
        byte = (uint8_t)(*(*at)++);
        number |= (byte & 0x7f) << shift;
    }
    return number;
}

/* Returns the end of what it wrote. */
ALWAYS_INLINE char *varint_put(char *at, uint64_t number)
{
    for (; UNLIKELY(number >= 0x80); number >>= 7)
        *at++ = (char)(number | 0x80);
    *at++ = (char)number;
    return at;
}

static inline void varint_append(struct buffer *out, uint64_t number)
{
    char bytes[VARINT_MAX];
    buffer_append_text(out, text_between(bytes, varint_put(bytes, number)));
}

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

/* text_equal, likewise. */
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
