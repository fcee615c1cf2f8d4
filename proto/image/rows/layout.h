/*
 * A rows image, which is the same in memory and on disk:
 *
 *     header | records | buckets | dictionary | names | reverse index
 *              record.h  index.h   cell.h               reverse.h
 *
 * The records lie in file order and come first, so the builder appends them where they will stay.
 * Everything is addressed by its offset in the image, and a row's id is its record's offset.
 * Numbers are in the machine's byte order; on another, the format number does not match.
 */
#pragma once

#include "proto/image/image.h"
#include "proto/image/rows/cell.h"
#include "proto/image/rows/index.h"
#include "proto/image/rows/key.h"

#define ROW_IMAGE_MAGIC "lookupdT"
enum { ROW_IMAGE_FORMAT = 1 };

enum image_flag {
    IMAGE_INTEGER_KEYS = 1 << 0,
    IMAGE_IGNORE_CASE = 1 << 1,
    IMAGE_COLLECTED = 1 << 2,
    IMAGE_REVERSIBLE = 1 << 3,
    IMAGE_OTHER_NAMES = 1 << 4, /* some record is found under more than its key */
};

struct row_section {
    uint64_t offset;
    uint64_t size;
};

struct row_header {
    char magic[8];
    uint32_t format;
    uint32_t flags;
    uint64_t seed;
    uint64_t rows;
    uint32_t column_count;
    uint32_t key_count;
    uint32_t value_column;
    uint32_t reserved;
    struct row_section records;
    struct row_section buckets;
    struct row_section dictionary;
    struct row_section names; /* the key separator, then each column's name: uint32_t size, bytes */
    struct row_section reverse;
};

_Static_assert(sizeof(struct row_header) == 128, "the header is two cache lines, unpadded");

/* The parts of an image, located. */
struct row_layout {
    const char *base;
    const struct row_header *header;
    struct hash_index index;
    struct dictionary dictionary;
    struct key_style style;
};

/* Checks nothing: the header must be the builder's own, or have passed row_image_open. */
struct row_layout row_layout_at(const char *base);

/* What row_image_open returns a pointer into. */
struct row_image {
    struct image view;
    struct row_layout layout;
    uint32_t row_reach; /* how far from its start a record of average size ends */
    struct text names[];
};

static inline const struct row_layout *row_layout_of(const struct image *image)
{
    return &((const struct row_image *)image)->layout;
}

/* The operations of `struct image_ops`. */
void rows_find(const struct image *image, const struct text *keys, size_t count, row_id *rows,
               struct buffer *scratch);
row_id rows_find_parts(const struct image *image, const struct text *parts, struct buffer *scratch);
void rows_write_key(const struct image *image, row_id row, struct buffer *out);
bool rows_write_cell(const struct image *image, row_id row, uint32_t column,
                     struct cell_cursor *cursor, struct buffer *out);
void rows_write_answer(const struct image *image, row_id row, const struct projection *projection,
                       struct buffer *out);
uint64_t rows_reverse_find(const struct image *image, struct text value, uint64_t *first,
                           struct buffer *scratch);
row_id rows_reverse_row(const struct image *image, uint64_t position);
