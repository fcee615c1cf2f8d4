#include "daemon/reader/json/column_cache.h"

#include <xxhash.h>

enum { PROBES = 8, LONGEST_NAME = 256 };

bool column_cache_find(struct column_cache *cache, struct row_sink *sink, struct text name,
                       uint32_t *column, struct error *err)
{
    uint64_t hash = XXH3_64bits(name.data, name.size);
    struct cached_column *slot = NULL;
    for (unsigned probe = 0; probe < PROBES; probe++) {
        slot = &cache->slots[(hash + probe) % COLUMN_CACHE_SLOTS];
        if (!slot->name_end)
            break;
        const char *end = cache->names.data + slot->name_end;
        if (text_equal(name, text_between(end - slot->name_size, end))) {
            *column = slot->column;
            return true;
        }
    }
    if (!sink->column(sink, name, column, err))
        return false;
    if (slot->name_end || !name.size || name.size > LONGEST_NAME)
        return true;
    buffer_append_text(&cache->names, name);
    if (cache->names.failed)
        return error_no_memory(err);
    *slot = (struct cached_column){(uint32_t)cache->names.size, (uint32_t)name.size, *column};
    return true;
}

void column_cache_free(struct column_cache *cache)
{
    buffer_free(&cache->names);
}
