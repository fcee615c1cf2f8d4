/* Writes the cells, notes and index slots whose formats proto/image/rows/ describes and reads. */
#pragma once

#include "proto/image/rows/layout.h"

ALWAYS_INLINE char *cell_put_code(char *at, uint32_t code)
{
    if (code >= FIRST_LONG_CODE) {
        *at++ = (char)LEAD_LONG_CODE;
        return varint_put(at, code - FIRST_LONG_CODE);
    }
    if (code >= LEAD_PAIR_CODE) {
        code -= LEAD_PAIR_CODE;
        *at++ = (char)(LEAD_PAIR_CODE + code / 256);
    }
    *at++ = (char)code;
    return at;
}

static inline void note_append(struct buffer *notes, enum note_kind kind, struct text text)
{
    char *at = buffer_reserve(notes, VARINT_MAX + text.size);
    if (at)
        notes->size =
            (size_t)(bytes_put(varint_put(at, text.size << 3 | kind), text) - notes->data);
}

static inline uint64_t index_bucket_count(uint64_t names, bool wide)
{
    return names * 5 / (4 * (wide ? WIDE_SLOTS : NARROW_SLOTS)) + 1;
}

ALWAYS_INLINE void index_set_offset(const struct hash_index *index, struct index_bucket *bucket,
                                    unsigned slot, uint64_t offset)
{
    bucket->offsets[slot] = (uint32_t)offset;
    if (UNLIKELY(index->wide))
        bucket->wide.high[slot] = (uint8_t)(offset >> 32);
}

/* A bit for each free slot. */
ALWAYS_INLINE uint32_t bucket_vacancies(const struct hash_index *index,
                                        const struct index_bucket *bucket)
{
    return bucket_match(bucket, 0) & ((1U << (index->wide ? WIDE_SLOTS : NARROW_SLOTS)) - 1);
}

ALWAYS_INLINE void index_insert(const struct hash_index *index, uint64_t hash, uint64_t offset)
{
    struct index_bucket *bucket = index_home(index, hash);
    uint32_t vacant;
    while (UNLIKELY(!(vacant = bucket_vacancies(index, bucket)))) {
        bucket->overflow |= hash_overflow_bit(hash);
        bucket = index_after(index, bucket);
    }
    unsigned slot = (unsigned)__builtin_ctz(vacant);
    bucket->tags[slot] = hash_tag(hash);
    index_set_offset(index, bucket, slot, offset);
}

/* Once a hash's home bucket has arrived: prefetches what else its insertion may need, which is the
 * next bucket, and a record at `base` that may have the same key. */
ALWAYS_INLINE void index_prefetch_further(const struct hash_index *index, const char *base,
                                          uint64_t hash)
{
    struct index_probe probe = probe_start(index, hash);
    __builtin_prefetch(probe.bucket + !bucket_vacancies(index, probe.bucket), 1);
    if (probe.matches)
        __builtin_prefetch(base + probe_take(index, &probe));
}
