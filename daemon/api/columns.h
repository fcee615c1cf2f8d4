/* The columns that a request names with `column` or `columns`. */
#pragma once

#include "daemon/api/options.h"
#include "proto/image/image.h"

/*
 * Takes the next name off a list that is separated by commas. A column's name may hold commas
 * itself, so the longest run of pieces that names a column of `table` counts as one.
 */
bool columns_next_name(const struct image *image, struct text *list, struct text *name);

/* Appends a uint32_t to `store`, unless it is there already. */
void columns_add(struct buffer *store, uint32_t column);

/* The quoted names of the columns from `first` to before `end`, for a message. It lies in `list`.
 */
const char *columns_listing(const struct image *image, uint32_t first, uint32_t end,
                            struct buffer *list);

/* Fails with ERROR_BAD_REQUEST, listing the first `count` columns, which it calls `what`. */
bool columns_refuse(const struct image *image, struct text name, uint32_t count, const char *what,
                    struct error *err);

/* What the options ask for, else the table's own choice. It points into `store` or the table. */
bool columns_project(const struct image *image, const struct options *options, struct buffer *store,
                     struct projection *projection, struct error *err);
