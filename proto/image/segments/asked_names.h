/* The names of segments as a query gives them, and their ranks in an image. */
#pragma once

#include "proto/image/segments/segment_image.h"

/* Starts as all zeros. Its owner frees `bytes`. */
struct asked_names {
    struct buffer bytes; /* each name after its size, a varint */
    size_t count;
};

/* A failed allocation is reported by asked_names_ranks. */
void asked_names_add(struct asked_names *list, struct text name);

/* Fills the empty `ranks` with a uint32_t for each different name, in ascending order. An unknown
 * segment is ERROR_BAD_REQUEST. */
bool asked_names_ranks(const struct asked_names *list, const struct segment_image *image,
                       struct buffer *ranks, struct error *err);
