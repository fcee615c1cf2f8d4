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
 *
 * If `folder` is set while it is empty, its pages are those of a temporary file there instead. The
 * kernel can write such pages out and drop them, so they are not charged.
 */
struct region {
    char *data;
    size_t capacity;
    const char *folder; /* outlives the region's growth */
    char *path;         /* of that file, which goes with the last page unless this is taken */
    int fd;
    size_t released; /* by region_release_before */
};

/* Makes `capacity` at least `size`. `data` may move. A failure leaves the region as it was. */
bool region_reserve(struct region *region, size_t size, struct error *err);

/* Gives back the pages past `size`. `data` stays. */
void region_trim(struct region *region, size_t size);

/* Gives back the whole pages before `offset`. After that the region may only be read and freed. */
void region_release_before(struct region *region, size_t offset);

/* It keeps its `folder`. */
void region_free(struct region *region);

static inline size_t align_up(size_t size, size_t unit)
{
    return (size + unit - 1) / unit * unit;
}
