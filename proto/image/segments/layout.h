/*
 * The image of a segment table. It is written front to back in one pass, so it is cut into
 * stripes, each of which is indexed as soon as it is full:
 *
 *     | header | stripe | stripe | ... | stripe list | aliases | segment list | names | report |
 *
 *     stripe   | rows | row offsets | buckets | bitmaps | bitmap list |
 *     row      | id size | stored id | key 5 | entries | total | unique | segments |
 *
 * Rows are in order by the hash of the id, then by the id. A lookup searches the stripe list for
 * its hash, takes the rows of one bucket there, and finds them through their offsets. A row's sizes
 * and counts are varints. A segment's rank is its index in the segment list, which is in byte
 * order; a row's segments are ascending ranks, in the fewest whole bytes that hold any rank.
 *
 * Bitmaps hold row numbers within their stripe, not integer keys: an audience needs a few
 * kilobytes of memory however large the table, and a member's id is one offset away.
 *
 * An id that the source has as a bare number, such as 001, is also found by its value, 1. Each such
 * row has an alias, in the order of the value's hash. The aliases fill the room between the two
 * lists.
 *
 * Positions count from the header. Numbers are little-endian.
 */
#pragma once

#include "proto/image/segments/bitmap.h"

#define SEGMENT_IMAGE_MAGIC "LKPDSEGS"

/* An image without aliases keeps format 1, which earlier releases read. */
enum { SEGMENT_IMAGE_FORMAT = 1, SEGMENT_IMAGE_FORMAT_ALIASES = 2 };

enum { INTEGER_KEY_SIZE = 5 };

struct segment_header {
    char magic[8];
    uint32_t format;
    uint32_t ids_only;
    uint64_t rows;
    uint64_t stripes_at;
    uint64_t stripe_count;
    uint64_t segments_at;
    uint64_t segment_count;
    uint64_t report_at; /* JSON */
    uint64_t size;
};

struct stripe {
    uint64_t rows_at;
    uint64_t offsets_at; /* uint32_t for each row, from `rows_at` */
    uint64_t buckets_at; /* uint32_t for each bucket and one more: the number of its first row */
    uint64_t bitmaps_at; /* struct stripe_bitmap, by segment */
    uint32_t row_count;
    uint32_t bitmap_count;
    uint32_t first_hash;
    uint32_t last_hash;
    uint64_t bucket_shift;
};

struct stripe_bitmap {
    uint32_t segment; /* its rank */
    uint32_t offset;  /* from `rows_at` */
    struct bitmap_shape shape;
};

struct __attribute__((packed)) id_alias {
    uint32_t hash; /* of the value, as a stored id */
    uint64_t row;
};

struct image_segment {
    uint64_t name_at;
    uint64_t name_size;
    uint64_t ids; /* how many are in it */
};

_Static_assert(sizeof(struct segment_header) == 72 && sizeof(struct stripe) == 56 &&
                   sizeof(struct stripe_bitmap) == 12 && sizeof(struct image_segment) == 24 &&
                   sizeof(struct id_alias) == 12,
               "no padding reaches the file");

static inline uint32_t stripe_bucket(const struct stripe *stripe, uint32_t hash)
{
    return (uint32_t)((uint64_t)(hash - stripe->first_hash) >> stripe->bucket_shift);
}

static inline unsigned segment_rank_size(uint64_t segment_count)
{
    return 1U + (segment_count > 1 << 8) + (segment_count > 1 << 16);
}

/* For qsort and bsearch, on ranks and on struct stripe_bitmap, which starts with one. */
static inline int segment_rank_compare(const void *a, const void *b)
{
    return (int)*(const uint32_t *)a - (int)*(const uint32_t *)b;
}
