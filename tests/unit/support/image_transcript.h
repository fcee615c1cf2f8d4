/* Puts every operation to an image, and writes down the answers. */
#pragma once

#include "proto/image/image.h"

/* Appends a line of JSON for each answer. Rows come in the image's order.
 * It holds no row id, so images with equal rows have equal transcripts. A text
 * that has to be UTF-8 and is not makes its line invalid. */
void image_transcribe(const struct image *image, struct buffer *out);
