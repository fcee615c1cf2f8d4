/*
 * Variable-length integers (unsigned LEB128): seven bits in each byte, lowest first, with the top
 * bit set in all bytes but the last.
 */
#pragma once

#include "proto/buffer.h"
#include "proto/bytes.h"

enum { VARINT_MAX = 10 };

/* Moves `*at` past the number. It checks no bounds, so the bytes must come from varint_put. */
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
