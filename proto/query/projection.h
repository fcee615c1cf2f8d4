/* Turns the options `column` and `columns` into a projection: the columns that an answer holds. */
#pragma once

#include "proto/image/image.h"
#include "proto/query/options.h"

/*
 * Takes the next name off a list that is separated by commas. A column's name may hold commas
 * itself, so the longest run of pieces that names a column of `image` counts as one.
 */
bool projection_next_name(const struct image *image, struct text *list, struct text *name);

/* Appends the column to the array in `storage`, unless it is there already. */
void projection_add(struct buffer *storage, uint32_t column);

/* The quoted names of columns [first, end), for an error message. The string lies in `list`. */
const char *projection_list_columns(const struct image *image, uint32_t first, uint32_t end,
                                    struct buffer *list);

/* Fails with ERROR_BAD_REQUEST, listing the first `count` columns, which it calls `what`. */
bool projection_refuse(const struct image *image, struct text name, uint32_t count,
                       const char *what, struct error *err);

/* As image_column, but `value` stands for the value column if no column has that name. */
uint32_t projection_column(const struct image *image, struct text name);

/* The value column, else the whole row. */
struct projection projection_default(const struct image *image);

/* The columns that the options name, else the default. The projection points into `storage` or the
 * image. */
bool projection_choose(const struct image *image, const struct query_options *options,
                       struct buffer *storage, struct projection *projection, struct error *err);
