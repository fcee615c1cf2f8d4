/* A segment table: a `struct table` over its image, and what only this kind can answer. */
#pragma once

#include "proto/image/image.h"
#include "proto/image/segments/layout.h"

struct segment_image {
    struct image table;
    const char *image;
    const struct segment_header *header;
    const struct stripe *stripes;
    const struct image_alias *aliases;
    size_t alias_count;
    const struct image_segment *segments;
};

/* The image must be page-aligned and outlive the table. */
struct image *segment_image_open(struct text image, struct error *err);

/* NULL if the table is of another kind. */
const struct segment_image *segment_image_of(const struct image *table);

static inline struct text segment_image_name(const struct segment_image *table, uint64_t place)
{
    const struct image_segment *segment = &table->segments[place];
    return (struct text){table->image + segment->name_at, segment->name_size};
}

static inline struct text segment_image_report(const struct segment_image *table)
{
    return text_between(table->image + table->header->report_at,
                        table->image + table->header->size);
}

static inline row_id segment_image_row(const struct segment_image *table,
                                       const struct stripe *stripe, uint32_t number)
{
    return stripe->rows_at + ((const uint32_t *)(table->image + stripe->offsets_at))[number];
}

/* In its stored form. */
static inline struct text segment_image_id(const struct segment_image *table, row_id row)
{
    const char *at = table->image + row;
    size_t size = count_read(&at);
    return (struct text){at, size};
}
