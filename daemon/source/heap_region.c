#include "daemon/source/heap_region.h"

#include <stdlib.h>

#include "daemon/base/memory.h"

bool heap_region_reserve(struct heap_region *scratch, size_t size, struct error *err)
{
    if (size <= scratch->capacity)
        return true;
    size_t capacity = size + scratch->capacity / 2;
    if (!memory_charge(capacity - scratch->capacity, err))
        return false;
    char *data = realloc(scratch->data, capacity);
    if (!data) {
        memory_refund(capacity - scratch->capacity);
        return error_no_memory(err);
    }
    *scratch = (struct heap_region){data, capacity};
    return true;
}

void heap_region_free(struct heap_region *scratch)
{
    if (!scratch->data)
        return;
    free(scratch->data);
    memory_refund(scratch->capacity);
    *scratch = (struct heap_region){0};
}
