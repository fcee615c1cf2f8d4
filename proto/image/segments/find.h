/* Finding ids in a segment table. */
#pragma once

#include "proto/image/segments/segment_image.h"

/* The `find` of struct table_ops. */
void segment_image_find(const struct image *table, const struct text *keys, size_t count,
                        row_id *rows, struct buffer *scratch);
