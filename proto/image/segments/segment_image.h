/* The opened image of a segment table: a struct image, and what only this kind can answer. Any
 * number of threads may read it at once. */
#pragma once

#include "proto/image/image.h"
#include "proto/image/segments/layout.h"
#include "proto/image/segments/read.h"

/* What every lookup needs is checked once, and copied out of the file. */
struct segment_image {
    struct image base;
    const struct segment_header *header;
    const struct stripe *stripes;
    const char *names; /* from the segment list up to the report; NULL if that is too large */
    uint64_t aliases_at;
    uint64_t alias_count;
    unsigned rank_size; /* in a row; 0 under `ids_only` */
};

/* `layer` must outlive the image. */
struct image *segment_image_open(struct image_bytes *layer, struct error *err);

/* NULL if the image is of another kind. */
const struct segment_image *segment_image_of(const struct image *image);

/* Reads all of an image that came from elsewhere. Fails with ERROR_BAD_DATA unless every id in it
 * can be found, and every answer is well-formed. */
bool segment_image_check(const struct segment_image *image, struct error *err);

/* The `find` of struct image_ops. Like `next`, it checks a row before it hands out its id, so what
 * writes the row checks nothing more. */
void segment_image_find(const struct image *base, const struct text *keys, size_t count,
                        row_id *rows, struct buffer *scratch);

struct text segment_image_name(const struct segment_image *image, uint64_t rank);
/* False if no segment has this name. */
bool segment_image_rank(const struct segment_image *image, struct text name, uint32_t *rank);
/* How many ids are in the segment. */
uint64_t segment_image_size(const struct segment_image *image, uint64_t rank);
struct text segment_image_report(const struct segment_image *image);

static inline struct segment_reader segment_image_reader(const struct segment_image *image)
{
    return segment_reader_of(image->base.layers[0]);
}

static inline struct id_alias segment_image_alias(const struct segment_image *image,
                                                  struct segment_reader *reader, uint64_t index)
{
    struct id_alias alias;
    segment_read_into(reader, image->aliases_at + index * sizeof alias, &alias, sizeof alias);
    return alias;
}
