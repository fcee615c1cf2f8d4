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

#if defined(__SSE2__)
#include <emmintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "proto/bytes.h"

enum { CACHE_LINE = 64, NARROW_SLOTS = 12, WIDE_SLOTS = 9, OFFSET_BITS = 40 };

struct bucket {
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

_Static_assert(sizeof(struct bucket) == CACHE_LINE, "a bucket is one cache line");

struct index {
    struct bucket *buckets;
    uint64_t count;
    uint64_t seed;
    bool wide;
};

static inline bool index_is_wide(uint64_t records_end)
{
    return records_end > UINT32_MAX;
}

static inline uint64_t index_bucket_count(uint64_t names, bool wide)
{
    return names * 5 / (4 * (wide ? WIDE_SLOTS : NARROW_SLOTS)) + 1;
}

/* A bit for each slot that has this tag. */
static inline uint32_t bucket_match_scalar(const struct bucket *bucket, uint8_t tag)
{
    uint32_t matches = 0;
    for (unsigned slot = 0; slot < NARROW_SLOTS; slot++)
        matches |= (uint32_t)(bucket->tags[slot] == tag) << slot;
    return matches;
}

ALWAYS_INLINE uint32_t bucket_match(const struct bucket *bucket, uint8_t tag)
{
#if defined(__SSE2__)
    __m128i tags = _mm_load_si128((const __m128i *)bucket);
    __m128i equal = _mm_cmpeq_epi8(tags, _mm_set1_epi8((char)tag));
    return (uint32_t)_mm_movemask_epi8(equal) & ((1U << NARROW_SLOTS) - 1);
#elif defined(__aarch64__)
    const uint8x16_t weights = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8};
    uint8x16_t equal = vceqq_u8(vld1q_u8((const uint8_t *)bucket), vdupq_n_u8(tag));
    uint8x16_t bits = vandq_u8(equal, weights);
    return vaddv_u8(vget_low_u8(bits)) | (uint32_t)vaddv_u8(vget_high_u8(bits)) << 8;
#else
    return bucket_match_scalar(bucket, tag);
#endif
}

ALWAYS_INLINE uint8_t hash_tag(uint64_t hash)
{
    return (uint8_t)hash + !(uint8_t)hash;
}

ALWAYS_INLINE uint32_t hash_overflow_bit(uint64_t hash)
{
    return 1U << (hash >> 8 & 31);
}

ALWAYS_INLINE struct bucket *index_home(const struct index *index, uint64_t hash)
{
    return index->buckets + (uint64_t)((unsigned __int128)hash * index->count >> 64);
}

ALWAYS_INLINE struct bucket *index_after(const struct index *index, struct bucket *bucket)
{
    return ++bucket == index->buckets + index->count ? index->buckets : bucket;
}

ALWAYS_INLINE uint64_t index_offset(const struct index *index, const struct bucket *bucket,
                                    unsigned slot)
{
    uint64_t high = UNLIKELY(index->wide) ? bucket->wide.high[slot] : 0;
    return high << 32 | bucket->offsets[slot];
}

ALWAYS_INLINE void index_set_offset(const struct index *index, struct bucket *bucket, unsigned slot,
                                    uint64_t offset)
{
    bucket->offsets[slot] = (uint32_t)offset;
    if (UNLIKELY(index->wide))
        bucket->wide.high[slot] = (uint8_t)(offset >> 32);
}

/* A bit for each free slot. */
ALWAYS_INLINE uint32_t bucket_vacancies(const struct index *index, const struct bucket *bucket)
{
    return bucket_match(bucket, 0) & ((1U << (index->wide ? WIDE_SLOTS : NARROW_SLOTS)) - 1);
}

ALWAYS_INLINE void index_insert(const struct index *index, uint64_t hash, uint64_t offset)
{
    struct bucket *bucket = index_home(index, hash);
    uint32_t vacant;
    while (UNLIKELY(!(vacant = bucket_vacancies(index, bucket)))) {
        bucket->overflow |= hash_overflow_bit(hash);
        bucket = index_after(index, bucket);
    }
    unsigned slot = (unsigned)__builtin_ctz(vacant);
    bucket->tags[slot] = hash_tag(hash);
    index_set_offset(index, bucket, slot, offset);
}

/* A walk over the records that may have a name. */
struct probe {
    struct bucket *bucket;
    uint64_t hash;
    uint32_t matches;
    unsigned slot; /* of the latest candidate */
};

ALWAYS_INLINE struct probe probe_start(const struct index *index, uint64_t hash)
{
    struct bucket *bucket = index_home(index, hash);
    return (struct probe){bucket, hash, bucket_match(bucket, hash_tag(hash)), 0};
}

ALWAYS_INLINE bool probe_overflows(const struct probe *probe)
{
    return probe->bucket->overflow & hash_overflow_bit(probe->hash);
}

/* The next of `matches`, of which there must be one. */
ALWAYS_INLINE uint64_t probe_take(const struct index *index, struct probe *probe)
{
    probe->slot = (unsigned)__builtin_ctz(probe->matches);
    probe->matches &= probe->matches - 1;
    return index_offset(index, probe->bucket, probe->slot);
}

/* The next candidate's offset, or 0. */
ALWAYS_INLINE uint64_t probe_next(const struct index *index, struct probe *probe)
{
    while (!probe->matches) {
        if (LIKELY(!probe_overflows(probe)))
            return 0;
        probe->bucket = index_after(index, probe->bucket);
        probe->matches = bucket_match(probe->bucket, hash_tag(probe->hash));
    }
    return probe_take(index, probe);
}
