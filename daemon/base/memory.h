/* The process's one memory budget, shared by tables, builds and buffers. For any thread. */
#pragma once

#include <stdint.h>

#include "proto/error.h"

/* There is no limit until one is set. */
void memory_set_limit(uint64_t bytes);
uint64_t memory_limit(void);
uint64_t memory_used(void);

/* Fails with ERROR_OUT_OF_MEMORY, naming limits.memory, if the budget has no such room. */
bool memory_charge(uint64_t bytes, struct error *err);

/* For a request, which may also use the reserve that memory_charge leaves, so that builds cannot
 * crowd out lookups. Fails with ERROR_OVERLOADED. */
bool memory_charge_request(uint64_t bytes, struct error *err);

void memory_refund(uint64_t bytes);

/*
 * Zeroed pages, charged to the budget, that grow without copying and go back to the system when
 * freed. For anything whose size follows the input. All zeros is an empty region.
 */
struct region {
    char *data;
    size_t capacity;
};

/* Makes `capacity` at least `size`. `data` may move. A failure leaves the region as it was. */
bool region_reserve(struct region *region, size_t size, struct error *err);

/* Gives back the pages past `size`. `data` stays. */
void region_trim(struct region *region, size_t size);

void region_free(struct region *region);

static inline size_t align_up(size_t size, size_t unit)
{
    return (size + unit - 1) / unit * unit;
}
