/*
 * Where two versions may differ. If their lower layers hold the same rows, that is only at the keys
 * of the layers above those, so a comparison takes time for the changes and not for the table.
 */
#pragma once

#include "proto/image/image.h"

/* One of a pair of images, and how many of its layers hold what they have in common. */
struct diverged_image {
    const struct image *image;
    size_t common_layers;
};

/* Fills in `common_layers`, and counts the records above them. False if the images have nothing in
 * common, or if equal rows could give different answers in them. They may be of any kind. */
bool rows_diverge(struct diverged_image *pair, uint64_t *records);

/* Finds the keys of those records in one of the two images. `marks` has room for all records, and
 * gets a mark for each key that is found, in the order of `next`. Returns how many. */
size_t rows_mark_differences(const struct diverged_image *pair, const struct image *image,
                             uint64_t *marks, struct buffer *scratch);

/* NO_ROW if the marked key is deleted. */
row_id rows_at_mark(const struct image *image, uint64_t mark, struct buffer *scratch);
