/*
 * Sets of row numbers, stored as Roaring bitmaps in CRoaring's frozen form. They are read in place,
 * and combined in plain words that the caller provides. CRoaring itself is not used, since it
 * trusts the bytes that it is given and crashes when an allocation fails.
 */
#pragma once

#include <stdint.h>

#include "proto/text.h"

enum {
    CONTAINER_ROWS = 1 << 16,
    CONTAINER_WORDS = CONTAINER_ROWS / 64,
    BITMAP_CONTAINERS = 4,
    BITMAP_ROWS = BITMAP_CONTAINERS * CONTAINER_ROWS,
    BITMAP_WORDS = BITMAP_ROWS / 64,
    BITMAP_ALIGNMENT = 32,
};

/* The frozen form ends with each container's key, count and type, and then with a header. */
enum container_type { TYPE_BITSET = 1, TYPE_ARRAY = 2, TYPE_RUNS = 3 };

enum {
    BITSET_SIZE = CONTAINER_ROWS / 8,
    CONTAINER_DESCRIPTION_SIZE = 5,
    BITMAP_HEADER_SIZE = 4,
    BITMAP_COOKIE = 13766,
    BITMAP_COUNT_SHIFT = 15,
    LARGEST_BITMAP =
        BITMAP_CONTAINERS * (BITSET_SIZE + CONTAINER_DESCRIPTION_SIZE) + BITMAP_HEADER_SIZE,
};

struct bitmap_shape {
    uint16_t size;
    /* The bitmap starts with this many containers that are plain words, with no gap. */
    uint16_t plain_containers;
};

/* Sets the bitmap's bits in `words`. False if it is malformed. */
bool bitmap_add_to(uint64_t words[BITMAP_WORDS], const char *bitmap, struct bitmap_shape shape);
