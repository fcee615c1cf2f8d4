/* Address space for an image. */
#pragma once

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum { HUGE_PAGE = 2 << 20 };

/* Addresses at which a mapping of this size can have huge pages, or MAP_FAILED. */
static inline char *pages_reserve(size_t size)
{
    size_t slack = size < HUGE_PAGE ? 0 : HUGE_PAGE;
    size += -size % (size_t)sysconf(_SC_PAGESIZE);
    char *start = mmap(NULL, size + slack, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED || !slack)
        return start;
    size_t before = -(uintptr_t)start % HUGE_PAGE;
    if (before)
        munmap(start, before);
    munmap(start + before + size, slack - before);
    return start + before;
}
