/*
 * Sets of row numbers, stored as Roaring bitmaps in CRoaring's frozen form and read through its
 * frozen views, in place.
 *
 * CRoaring's calls that build or combine bitmaps crash when an allocation fails, so none is used.
 * Bitmaps are combined in plain words that the caller provides.
 */
#pragma once

#include <stdint.h>

#include "proto/error.h"

enum {
    CONTAINER_ROWS = 1 << 16,
    CONTAINER_WORDS = CONTAINER_ROWS / 64,
    BITMAP_CONTAINERS = 4,
    BITMAP_ROWS = BITMAP_CONTAINERS * CONTAINER_ROWS,
    BITMAP_WORDS = BITMAP_ROWS / 64,
    BITMAP_ALIGNMENT = 32,
};

struct bitmap_shape {
    uint16_t size;
    /* The bitmap starts with this many containers that are plain words, with no gap. */
    uint16_t plain_containers;
};

/* Sets the bitmap's bits in `words`. */
bool bitmap_add_to(uint64_t words[BITMAP_WORDS], const char *bitmap, struct bitmap_shape shape,
                   struct error *err);
