/*
 * One layer of a rows image (stack.h), which is the same in memory and on disk:
 *
 *     header | records | buckets | dictionary | names | directory, its sections | reverse index
 *              record.h  index.h   cell.h                                         reverse.h
 *
 * The header locates the sections that every layer has, and the directory any others.
 * The records lie in file order and come first, so the builder appends them where they will stay.
 * Everything is addressed by its offset. A row's id is its layer's number and its record's offset.
 * Numbers are in the machine's byte order; on another, the format number does not match.
 */
#pragma once

#include "proto/image/image.h"
#include "proto/image/rows/cell.h"
#include "proto/image/rows/filter.h"
#include "proto/image/rows/index.h"
#include "proto/image/rows/key.h"

#define ROW_IMAGE_MAGIC "lookupdT"
enum { ROW_IMAGE_FORMAT = 2 };

enum image_flag {
    IMAGE_INTEGER_KEYS = 1 << 0,
    IMAGE_IGNORE_CASE = 1 << 1,
    IMAGE_COLLECTED = 1 << 2,
    IMAGE_REVERSIBLE = 1 << 3,
    IMAGE_OTHER_NAMES = 1 << 4, /* some record is found under more than its key */
    IMAGE_TOMBSTONES = 1 << 5,  /* some record deletes its key from the layers below */
    IMAGE_MERGED = 1 << 6,      /* a merge wrote it, so packing it again would gain nothing */
    IMAGE_MATCHING = 0x7f << 7, /* match_rules_bits */

    /* Those that the settings decide. */
    IMAGE_RULES = IMAGE_INTEGER_KEYS | IMAGE_IGNORE_CASE | IMAGE_COLLECTED | IMAGE_REVERSIBLE |
                  IMAGE_MATCHING,
};

enum { IMAGE_MATCHING_SHIFT = 7 };

/* What a reader must understand to read a layer. It refuses one with a bit that it does not know.
 */
enum image_feature {
    FEATURE_CODECS = 1 << 0,
    FEATURE_SPELLED_KEYS = 1 << 1, /* stored_key.h */
    FEATURE_MATCHING = 1 << 2,     /* ../match/ */
    KNOWN_FEATURES = (1 << 3) - 1,
};

struct row_section {
    uint64_t offset;
    uint64_t size;
};

/* An entry of the directory. A feature without a section has one too, so that a release which
 * lacks the feature can name it. An entry without a feature is for readers that care to use it. */
struct section_entry {
    char name[20]; /* filled up with NUL */
    uint32_t feature;
    struct row_section section;
};

enum { MOST_SECTIONS = 32, SECTION_ALIGNMENT = 8 };

struct row_header {
    char magic[8];
    uint32_t format;
    uint32_t flags;
    uint64_t seed;
    uint64_t rows; /* of the stack that ends in this layer */
    uint32_t column_count;
    uint32_t key_count;
    uint32_t value_column;
    uint32_t features;
    struct row_section records;
    struct row_section buckets;
    struct row_section dictionary;
    struct row_section names; /* the key separator, then each column's name: uint32_t size, bytes */
    struct row_section reverse;

    /* Format 1 ends here. */
    uint64_t sum; /* of the hashes of those rows (digest.c) */
    uint64_t rows_below;
    uint64_t sum_below;
    uint64_t record_count; /* in this layer, with its tombstones */
    struct row_section directory;
    uint64_t reverse_buckets;
    uint64_t unused;
};

_Static_assert(sizeof(struct row_header) == 192, "the header is three cache lines, unpadded");

/* The parts of a layer, located. */
struct row_layout {
    struct image_bytes *bytes; /* NULL during its build */
    const char *base;
    const struct row_header *header;
    struct hash_index index;
    struct dictionary dictionary; /* in place; readers of a view take layer_dictionary */
    struct key_style style;

    /* Only in a view. */
    struct row_section codecs;
    struct name_filter filter;
    struct row_section lengths;
    struct row_section intervals;
    struct hash_index interval_index;
    uint32_t record_reach; /* how far from its start a record usually ends */
    _Atomic(struct dictionary *) dictionary_copy;
};

ALWAYS_INLINE void layer_prefetch_record(const struct row_layout *layer, uint64_t offset)
{
    __builtin_prefetch(layer->base + offset);
    __builtin_prefetch(layer->base + offset + layer->record_reach);
}

/* For the builder's own plain layer. It checks nothing. */
struct row_layout row_layout_at(const char *base);

/* Fails with the message for a layer that has a fault in this part. */
bool layer_refuse(const char *part, struct error *err);

/* What row_image_open returns a pointer into. Copies of the headers and the names follow it. */
struct row_image {
    struct image view;
    bool has_other_names;
    uint8_t *lengths; /* of the keys of all layers (../match/candidates.h) */
    size_t lengths_size;
    /* Each column's `,"name":`, as an answer has it. VECTOR_SIZE bytes may be read at its start. */
    struct text *labels;
    struct buffer label_bytes;
    struct row_layout layers[MOST_LAYERS];
    struct text names[];
};

static inline const struct row_image *row_image_of(const struct image *image)
{
    return (const struct row_image *)image;
}

/* The highest layer, whose header describes the whole stack. */
static inline const struct row_layout *row_top_layer(const struct image *image)
{
    return &row_image_of(image)->layers[image->layer_count - 1];
}

#define ROW_MASK ((UINT64_C(1) << OFFSET_BITS) - 1)

static inline row_id row_in_layer(size_t number, uint64_t offset)
{
    return (uint64_t)number << OFFSET_BITS | offset;
}

static inline size_t row_layer_number(row_id row)
{
    return row >> OFFSET_BITS;
}

static inline uint64_t row_offset(row_id row)
{
    return row & ROW_MASK;
}

static inline const struct row_layout *row_layer(const struct image *image, row_id row)
{
    return &row_image_of(image)->layers[row_layer_number(row)];
}

/* The operations of `struct image_ops`. */
void rows_find(const struct image *image, const struct text *keys, size_t count, row_id *rows,
               struct buffer *scratch);
row_id rows_find_parts(const struct image *image, const struct text *parts, struct buffer *scratch);
size_t rows_match(const struct image *image, const struct text *keys, const struct point *points,
                  size_t count, row_id *rows, struct buffer *scratch);
row_id rows_match_parts(const struct image *image, const struct text *parts,
                        const struct point *point, struct buffer *scratch);
void rows_write_key(const struct image *image, row_id row, struct buffer *out);
bool rows_write_cell(const struct image *image, row_id id, uint32_t column,
                     struct cell_cursor *cursor, struct buffer *out);
struct typed_cell rows_read_cell(const struct image *image, row_id id, uint32_t column,
                                 struct cell_cursor *cursor, struct buffer *scratch);
void rows_write_answer(const struct image *image, row_id row, const struct projection *projection,
                       struct buffer *out);
row_id rows_next(const struct image *image, struct row_cursor *cursor, struct buffer *scratch);
void rows_reverse_find(const struct image *image, const struct text *values, size_t count,
                       struct reverse_cursor *cursors, struct buffer *scratch);
row_id rows_reverse_next(const struct image *image, struct reverse_cursor *cursor,
                         struct buffer *scratch);
