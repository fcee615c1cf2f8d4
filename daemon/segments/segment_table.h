/* A segment table: a `struct table` over its image, and what only this kind can answer. */
#pragma once

#include "daemon/segments/image.h"
#include "daemon/table/table.h"

struct segment_table {
    struct table table;
    const char *image;
    const struct image_header *header;
    const struct stripe *stripes;
    const struct image_alias *aliases;
    size_t alias_count;
    const struct image_segment *segments;
};

/* The image must be page-aligned and outlive the table. */
struct table *segment_table_open(struct text image, struct error *err);

/* NULL if the table is of another kind. */
const struct segment_table *segment_table_of(const struct table *table);

static inline struct text segment_table_name(const struct segment_table *table, uint64_t place)
{
    const struct image_segment *segment = &table->segments[place];
    return (struct text){table->image + segment->name_at, segment->name_size};
}

static inline struct text segment_table_report(const struct segment_table *table)
{
    return text_between(table->image + table->header->report_at,
                        table->image + table->header->size);
}

static inline row_id segment_table_row(const struct segment_table *table,
                                       const struct stripe *stripe, uint32_t number)
{
    return stripe->rows_at + ((const uint32_t *)(table->image + stripe->offsets_at))[number];
}

/* In its stored form. */
static inline struct text segment_table_id(const struct segment_table *table, row_id row)
{
    const char *at = table->image + row;
    size_t size = count_read(&at);
    return (struct text){at, size};
}
