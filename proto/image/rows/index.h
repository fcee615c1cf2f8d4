/*
 * The hash index: buckets of one cache line, filled to four fifths.
 *
 *     0        12         16                                  64
 *     | 12 tags | overflow | 12 offsets of records             |
 *
 * A tag is a byte of the hash, and 0 in a free slot. One vector instruction compares all twelve,
 * so a hit reads one bucket and one record, and most misses only the bucket. A key whose bucket is
 * full goes to the next, and leaves one of 32 `overflow` bits set; a probe goes on only if its own
 * bit is set. Nothing is ever deleted, so the buckets that never filled end every probe.
 *
 * Where the records reach past 4 GiB the index is wide: nine slots, and the room of the last three
 * offsets holds a fifth byte for each.
 */
#pragma once

#include "proto/bytes.h"
#include "proto/vector.h"

enum { CACHE_LINE = 64, NARROW_SLOTS = 12, WIDE_SLOTS = 9, OFFSET_BITS = 40 };

struct index_bucket {
    uint8_t tags[NARROW_SLOTS];
    uint32_t overflow;
    union {
        uint32_t offsets[NARROW_SLOTS];
        struct {
            uint32_t low[WIDE_SLOTS];
            uint8_t high[WIDE_SLOTS];
        } wide;
    };
};

_Static_assert(sizeof(struct index_bucket) == CACHE_LINE, "a bucket is one cache line");

struct hash_index {
    struct index_bucket *buckets;
    uint64_t count;
    uint64_t seed;
    bool wide;
};

static inline bool index_is_wide(uint64_t records_end)
{
    return records_end > UINT32_MAX;
}

/* A bit for each slot that has this tag. */
ALWAYS_INLINE uint32_t bucket_match(const struct index_bucket *bucket, uint8_t tag)
{
    byte_vector tags = vector_load(__builtin_assume_aligned(bucket, VECTOR_SIZE));
    return vector_mask(tags == (signed char)tag) & ((1U << NARROW_SLOTS) - 1);
}

ALWAYS_INLINE uint8_t hash_tag(uint64_t hash)
{
    return (uint8_t)hash + !(uint8_t)hash;
}

ALWAYS_INLINE uint32_t hash_overflow_bit(uint64_t hash)
{
    return 1U << (hash >> 8 & 31);
}

ALWAYS_INLINE struct index_bucket *index_home(const struct hash_index *index, uint64_t hash)
{
    return index->buckets + (uint64_t)((unsigned __int128)hash * index->count >> 64);
}

ALWAYS_INLINE struct index_bucket *index_after(const struct hash_index *index,
                                               struct index_bucket *bucket)
{
    return ++bucket == index->buckets + index->count ? index->buckets : bucket;
}

ALWAYS_INLINE uint64_t index_offset(const struct hash_index *index,
                                    const struct index_bucket *bucket, unsigned slot)
{
    uint64_t high = UNLIKELY(index->wide) ? bucket->wide.high[slot] : 0;
    return high << 32 | bucket->offsets[slot];
}

/* A walk over the candidates for a name: the records whose tag matches its hash. */
struct index_probe {
    struct index_bucket *bucket;
    uint64_t hash;
    uint32_t matches;
    unsigned slot; /* of the latest candidate */
};

ALWAYS_INLINE struct index_probe probe_start(const struct hash_index *index, uint64_t hash)
{
    struct index_bucket *bucket = index_home(index, hash);
    return (struct index_probe){bucket, hash, bucket_match(bucket, hash_tag(hash)), 0};
}

ALWAYS_INLINE bool probe_overflows(const struct index_probe *probe)
{
    return probe->bucket->overflow & hash_overflow_bit(probe->hash);
}

/* False for most names that the index lacks, and found without a branch. */
ALWAYS_INLINE bool index_may_have(const struct hash_index *index, uint64_t hash)
{
    struct index_probe probe = probe_start(index, hash);
    return probe.matches | (probe.bucket->overflow & hash_overflow_bit(hash));
}

/* The next of `matches`, of which there must be one. */
ALWAYS_INLINE uint64_t probe_take(const struct hash_index *index, struct index_probe *probe)
{
    probe->slot = (unsigned)__builtin_ctz(probe->matches);
    probe->matches &= probe->matches - 1;
    return index_offset(index, probe->bucket, probe->slot);
}

/* The next candidate's offset, or 0. */
ALWAYS_INLINE uint64_t probe_next(const struct hash_index *index, struct index_probe *probe)
{
    while (!probe->matches) {
        if (LIKELY(!probe_overflows(probe)))
            return 0;
        probe->bucket = index_after(index, probe->bucket);
        probe->matches = bucket_match(probe->bucket, hash_tag(probe->hash));
    }
    return probe_take(index, probe);
}
