#include "daemon/source/heap_region.h"

#include <stdlib.h>

#include "daemon/base/memory.h"

bool heap_region_reserve(struct heap_region *region, size_t size, struct error *err)
{
    if (size <= region->capacity)
        return true;
    size_t capacity = size + region->capacity / 2;
    if (!memory_charge(capacity - region->capacity, err))
        return false;
    char *data = realloc(region->data, capacity);
    if (!data) {
        memory_refund(capacity - region->capacity);
        return error_no_memory(err);
    }
    *region = (struct heap_region){data, capacity};
    return true;
}

void heap_region_free(struct heap_region *region)
{
    if (!region->data)
        return;
    free(region->data);
    memory_refund(region->capacity);
    *region = (struct heap_region){0};
}
