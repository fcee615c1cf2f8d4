/* The sink's column numbers by name, so that it is asked once for each name in a file. */
#pragma once

#include "daemon/base/row.h"
#include "proto/buffer.h"

enum { COLUMN_CACHE_SLOTS = 1024 };

/* All zeros is an empty cache. It has a fixed size; a name that finds no room is asked again. */
struct column_cache {
    struct cached_column {
        uint32_t name_end; /* in `names`; 0 in a free slot */
        uint32_t name_size;
        uint32_t column;
    } slots[COLUMN_CACHE_SLOTS];
    struct buffer names;
};

bool column_cache_find(struct column_cache *cache, struct row_sink *sink, struct text name,
                       uint32_t *column, struct error *err);

void column_cache_free(struct column_cache *cache);
