/* The numbers that all of Parquet's parts are made of, taken with a check of their bounds. */
#pragma once

#include "daemon/base/row.h"
#include "proto/bytes.h"

/* This many bytes may be read past the end of a page, so that whole words can be loaded. */
enum { PAGE_PADDING = BATCH_PADDING };

#define parquet_damaged(err, what)                                                                 \
    error_set(err, ERROR_BAD_DATA, "the Parquet data is damaged (%s); write the file again", what)

ALWAYS_INLINE bool wire_take(struct text *rest, uint64_t size, struct text *taken)
{
    if (size > rest->size)
        return false;
    *taken = bytes_take(&rest->data, size);
    rest->size -= size;
    return true;
}

ALWAYS_INLINE uint32_t wire_load32(const char *at)
{
    uint32_t number;
    memcpy(&number, at, sizeof number);
    return number;
}

ALWAYS_INLINE uint64_t wire_load64(const char *at)
{
    uint64_t number;
    memcpy(&number, at, sizeof number);
    return number;
}

/* Bytes after their four-byte size. */
ALWAYS_INLINE bool wire_take_sized(struct text *rest, struct text *taken)
{
    struct text size;
    return wire_take(rest, 4, &size) && wire_take(rest, wire_load32(size.data), taken);
}

static inline bool wire_take_varint(struct text *rest, uint64_t *number)
{
    *number = 0;
    struct text byte;
    for (unsigned shift = 0; shift < 64 && wire_take(rest, 1, &byte); shift += 7) {
        *number |= (uint64_t)(*byte.data & 0x7f) << shift;
        if (!(*byte.data & 0x80))
            return true;
    }
    return false;
}

/* The result is in two's complement. */
static inline bool wire_take_zigzag(struct text *rest, uint64_t *number)
{
    bool taken = wire_take_varint(rest, number);
    *number = *number >> 1 ^ -(*number & 1);
    return taken;
}
