/* Deletion vectors: Roaring bitmaps of the rows that are deleted from a file that stays. */
#pragma once

#include "daemon/source/delta/actions.h"

struct roaring_bitmap_s;

/* The path of the file that holds a vector which is not inline. */
const char *deletions_path(const struct deletion_vector *vector, struct delta_pool *pool,
                           struct error *err);

/* `file` is all of that file, if there is one. The bitmap is charged to the pool, and is to be
 * freed with roaring_bitmap_free. */
struct roaring_bitmap_s *deletions_decode(const struct deletion_vector *vector, struct text file,
                                          struct delta_pool *pool, struct error *err);
