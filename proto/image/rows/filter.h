/*
 * A Bloom filter of an upper layer's names: words of 64 bits, of which a name sets four in one.
 * Nearly every lookup misses in such a layer. The filter shows that with a few instructions, and is
 * less than half the size of the buckets, so it stays in the cache. A reader can do without it.
 */
#pragma once

#include "proto/bytes.h"

#define FILTER_SECTION "filter"

/* With this many bits for each name, one miss in 500 gets past the filter. */
enum { FILTER_BITS_A_NAME = 24 };

struct name_filter {
    uint64_t *words; /* NULL in a layer without one */
    uint64_t count;
};

/* From the bits of the hash that choose neither the word nor the index's tag. */
ALWAYS_INLINE uint64_t filter_bits(uint64_t hash)
{
    return UINT64_C(1) << (hash >> 8 & 63) | UINT64_C(1) << (hash >> 14 & 63) |
           UINT64_C(1) << (hash >> 20 & 63) | UINT64_C(1) << (hash >> 26 & 63);
}

ALWAYS_INLINE uint64_t *filter_word(struct name_filter filter, uint64_t hash)
{
    return filter.words + (uint64_t)((unsigned __int128)hash * filter.count >> 64);
}

ALWAYS_INLINE bool filter_may_have(struct name_filter filter, uint64_t hash, uint64_t bits)
{
    return (*filter_word(filter, hash) & bits) == bits;
}
