/* Writes the bitmaps that proto/image/segments/bitmap.h reads. */
#pragma once

#include "daemon/build/segments/io/stream.h"
#include "proto/image/segments/bitmap.h"

/* `rows` ascend, below BITMAP_ROWS, and there is at least one. `out` is at BITMAP_ALIGNMENT. */
struct bitmap_shape bitmap_write(struct output *out, const uint32_t *rows, size_t count);
