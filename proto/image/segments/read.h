/*
 * All reads of a segment image go through here. They stay within the image whatever its bytes are,
 * and check its blocks while it lies in a file. One that fails marks the layer as damaged, and
 * gives a harmless stand-in.
 */
#pragma once

#include "proto/bytes.h"
#include "proto/image/image.h"
#include "proto/image/segments/layout.h"

/* It remembers the blocks that it checked last, so it is for one short task. */
struct segment_reader {
    struct image_bytes *layer;
    uint64_t from;
    uint64_t to;
};

/* For bytes that have just been checked, or that only guide a search whose result will be. */
static inline struct segment_reader segment_reader_unchecked(struct image_bytes *layer)
{
    return (struct segment_reader){layer, 0, layer->text.size};
}

static inline struct segment_reader segment_reader_of(struct image_bytes *layer)
{
    return (struct segment_reader){layer, 0, image_bytes_need_check(layer) ? 0 : layer->text.size};
}

bool segment_reader_check(struct segment_reader *reader, uint64_t at, uint64_t size);

/* NULL if it fails. */
ALWAYS_INLINE const char *segment_read(struct segment_reader *reader, uint64_t at, uint64_t size)
{
    bool is_checked = at >= reader->from && at <= reader->to && size <= reader->to - at;
    return is_checked || segment_reader_check(reader, at, size) ? reader->layer->text.data + at
                                                                : NULL;
}

/* Gives zeros if it fails. */
ALWAYS_INLINE void segment_read_into(struct segment_reader *reader, uint64_t at, void *to,
                                     size_t size)
{
    const char *from = segment_read(reader, at, size);
    if (LIKELY(from))
        memcpy(to, from, size);
    else
        memset(to, 0, size);
}

ALWAYS_INLINE uint32_t segment_read_32(struct segment_reader *reader, uint64_t list, uint64_t index)
{
    uint32_t number;
    segment_read_into(reader, list + index * sizeof number, &number, sizeof number);
    return number;
}

/* Moves `*at` past the number. */
ALWAYS_INLINE uint64_t segment_read_varint(struct segment_reader *reader, uint64_t *at)
{
    uint64_t number = 0;
    uint8_t byte = 0x80;
    for (unsigned shift = 0; byte >= 0x80 && shift < 64; shift += 7) {
        segment_read_into(reader, (*at)++, &byte, 1);
        number |= (uint64_t)(byte & 0x7f) << shift;
    }
    return number;
}

ALWAYS_INLINE row_id segment_read_position(struct segment_reader *reader,
                                           const struct stripe *stripe, uint32_t number)
{
    return stripe->rows_at + segment_read_32(reader, stripe->offsets_at, number);
}

static inline struct stripe_bitmap segment_read_bitmap(struct segment_reader *reader,
                                                       const struct stripe *stripe, uint64_t index)
{
    struct stripe_bitmap bitmap;
    segment_read_into(reader, stripe->bitmaps_at + index * sizeof bitmap, &bitmap, sizeof bitmap);
    return bitmap;
}

/* The id that starts a row, in its stored form (id.h). Moves `*at` past it. */
struct text segment_read_id(struct segment_reader *reader, uint64_t *at);

struct segment_row {
    struct text id;
    uint64_t key;
    uint64_t entries;
    uint64_t total_segments;
    uint64_t unique_segments;
    uint64_t ranks_at;
};

struct segment_row segment_read_row(struct segment_reader *reader, row_id position);

/* The row's ranks, each of `size` bytes, for segment_rank. NULL if it fails. */
const char *segment_read_ranks(struct segment_reader *reader, const struct segment_row *row,
                               unsigned size);

/* Checks the whole row, whose ranks have `rank_size` bytes, and returns where it ends. */
uint64_t segment_check_row(struct segment_reader *reader, row_id position, unsigned rank_size);

ALWAYS_INLINE uint32_t segment_rank(const char *ranks, uint64_t index, unsigned size)
{
    uint32_t word;
    memcpy(&word, ranks + index * size, sizeof word);
    return word & ~(UINT32_MAX << 8 * size);
}
