/*
 * The reverse index, which finds rows by value. Null is no value, an array stands for its elements,
 * and a number such as 5.0 is also indexed as 5. The section is a hash index (index.h) with an
 * entry for each distinct value, and then the groups.
 *
 * If just one row has a value, and its cell is that very text, the entry is the offset of its
 * record, and a lookup compares the cell. Any other value's entry is the offset of a group:
 *
 *     struct sort_pair   87 bits of the value's hash, and the number of rows in the other 41
 *     rows               their records' offsets in the order of their keys, little-endian, in four
 *                        bytes each, or five if the keys' index is wide
 *
 * A group does not keep its value. With 87 bits under a secret seed, the chance that two of a
 * hundred million values are taken for one is about 1 in 30 billion.
 *
 * In format 1 the section is instead a sorted pair for each value of each row: 88 bits of the hash,
 * and the record's offset in the other 40.
 */
#pragma once

#include "proto/image/rows/hash.h"
#include "proto/image/rows/layout.h"

struct sort_pair {
    uint64_t major;
    uint64_t minor;
};

#define GROUP_COUNT_MASK (ROW_MASK << 1 | 1)

static inline struct sort_pair reverse_hash(struct text value, uint64_t seed)
{
    XXH128_hash_t hash = XXH3_128bits_withSeed(value.data, value.size, seed);
    return (struct sort_pair){hash.high64, hash.low64};
}

static inline bool reverse_same_value(struct sort_pair a, struct sort_pair b)
{
    return a.major == b.major && (a.minor ^ b.minor) <= GROUP_COUNT_MASK;
}

static inline struct hash_index reverse_index_of(const char *base, const struct row_header *header)
{
    return (struct hash_index){(struct index_bucket *)(base + header->reverse.offset),
                               header->reverse_buckets, header->seed,
                               index_is_wide(header->reverse.offset + header->reverse.size)};
}

/* The bytes from one row of a group, or from one pair of format 1, to the next. */
static inline size_t reverse_row_size(const struct row_layout *layer)
{
    return layer->header->format == 1 ? sizeof(struct sort_pair)
                                      : sizeof(uint32_t) + layer->index.wide;
}

static inline struct sort_pair reverse_pair_at(const struct row_layout *layer, uint64_t offset)
{
    struct sort_pair pair;
    memcpy(&pair, layer->base + offset, sizeof pair);
    return pair;
}

/* The record that such a row or pair names. */
static inline uint64_t reverse_row_at(const struct row_layout *layer, uint64_t offset)
{
    if (layer->header->format == 1)
        return reverse_pair_at(layer, offset).minor & ROW_MASK;
    uint32_t low;
    memcpy(&low, layer->base + offset, sizeof low);
    uint64_t high = layer->index.wide ? (uint8_t)layer->base[offset + sizeof low] : 0;
    return high << 32 | le32toh(low);
}

/* The rows of the group at this offset. */
static inline struct reverse_run reverse_group_rows(const struct row_layout *layer, uint64_t offset)
{
    uint64_t count = reverse_pair_at(layer, offset).minor & GROUP_COUNT_MASK;
    uint64_t first = offset + sizeof(struct sort_pair);
    return (struct reverse_run){NO_ROW, first, first + count * reverse_row_size(layer)};
}
