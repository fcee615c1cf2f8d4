/*
 * The reverse index: a sorted pair for each value that a row has.
 *
 *     major: 64 bits of the value's hash     minor: 24 more bits of it | the row, in 40 bits
 *
 * The value itself is not kept again. With 88 bits under a secret seed, the chance that two of a
 * hundred million values are taken for one is about 1 in 60 billion. A value's pairs are in the
 * order of their keys. Null is no value, an array stands for its elements, and a number such
 * as 5.0 is also indexed as 5.
 */
#pragma once

#include "proto/image/rows/hash.h"
#include "proto/image/rows/layout.h"

struct sort_pair {
    uint64_t major;
    uint64_t minor;
};

static inline struct sort_pair reverse_pair(const struct row_layout *layout, struct text value,
                                            row_id row)
{
    XXH128_hash_t hash = XXH3_128bits_withSeed(value.data, value.size, layout->index.seed);
    return (struct sort_pair){hash.high64, (hash.low64 & ~ROW_MASK) | row};
}

static inline bool reverse_same_value(struct sort_pair a, struct sort_pair b)
{
    return a.major == b.major && (a.minor ^ b.minor) <= ROW_MASK;
}

/* Starts the walk over the next value's rows, in the order of the hashes, and gives its pair
 * without a row. The cursor starts as zeros. False after the last value. */
bool rows_reverse_next_value(const struct image *image, struct reverse_cursor *cursor,
                             struct sort_pair *value, struct buffer *scratch);

static inline struct sort_pair *reverse_pairs(const struct row_layout *layout)
{
    return (struct sort_pair *)(layout->base + layout->header->reverse.offset);
}
