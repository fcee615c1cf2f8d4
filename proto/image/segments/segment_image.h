/* The opened image of a segment table: a struct image, and what only this kind can answer. Any
 * number of threads may read it at once. */
#pragma once

#include "proto/image/image.h"
#include "proto/image/segments/layout.h"
#include "proto/varint.h"

struct segment_image {
    struct image base;
    const char *bytes;
    const struct segment_header *header;
    const struct stripe *stripes;
    const struct id_alias *aliases;
    size_t alias_count;
    const struct image_segment *segments;
};

/* `layer` must outlive the image. */
struct image *segment_image_open(struct image_bytes *layer, struct error *err);

/* NULL if the image is of another kind. */
const struct segment_image *segment_image_of(const struct image *image);

/* The `find` of struct image_ops. */
void segment_image_find(const struct image *base, const struct text *keys, size_t count,
                        row_id *rows, struct buffer *scratch);

static inline struct text segment_image_name(const struct segment_image *image, uint64_t rank)
{
    const struct image_segment *segment = &image->segments[rank];
    return (struct text){image->bytes + segment->name_at, segment->name_size};
}

static inline struct text segment_image_report(const struct segment_image *image)
{
    return text_between(image->bytes + image->header->report_at,
                        image->bytes + image->header->size);
}

static inline row_id segment_image_row(const struct segment_image *image,
                                       const struct stripe *stripe, uint32_t number)
{
    return stripe->rows_at + ((const uint32_t *)(image->bytes + stripe->offsets_at))[number];
}

/* The row's id in its stored form (id.h). */
static inline struct text segment_image_id(const struct segment_image *image, row_id row)
{
    const char *at = image->bytes + row;
    size_t size = varint_take(&at);
    return (struct text){at, size};
}
