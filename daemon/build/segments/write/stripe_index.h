/* Notes a stripe's rows while they are written, then writes their hash index and bitmaps. */
#pragma once

#include "daemon/build/segments/io/stream.h"
#include "proto/image/segments/layout.h"

struct stripe_index {
    uint64_t memory;
    uint32_t segment_count;
    uint64_t rows_at;
    uint32_t row_count;
    size_t pair_count;     /* a pair is one row's membership of one segment */
    struct region rows;    /* struct indexed_row */
    struct region pairs;   /* uint32_t: each row's segments in turn */
    struct region members; /* uint32_t: each segment's rows in turn */
    struct region counts;  /* uint32_t for each segment; zeros between stripes */
    struct region bitmaps; /* struct stripe_bitmap */
};

/* `index` starts as all zeros. A stripe is full when its index takes `memory`, if not before. */
bool stripe_index_init(struct stripe_index *index, uint32_t segment_count, uint64_t memory,
                       struct error *err);
void stripe_index_free(struct stripe_index *index);

/* Notes the row that starts at `position`. */
bool stripe_index_add(struct stripe_index *index, uint64_t position, uint32_t hash,
                      const uint32_t *segments, size_t count, struct error *err);

bool stripe_index_is_full(const struct stripe_index *index, uint64_t position);

/* Ends a stripe of at least one row, and adds to each segment's `ids`. Then it is empty again. */
bool stripe_index_write(struct stripe_index *index, struct output *out, struct stripe *stripe,
                        struct image_segment *segments, struct error *err);
