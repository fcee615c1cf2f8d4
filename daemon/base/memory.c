#include "daemon/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/base/files.h"

#define MIB ((size_t)1 << 20)
#define HUGE_PAGE (2 * MIB)
/* Below this, a half-used huge page would be a large share of the region. */
#define HUGE_PAGES_FROM (8 * MIB)
#define MAX_GROWTH (64 * MIB)
/* A sixteenth of the budget, up to MAX_RESERVE, is kept for requests. */
#define RESERVE_SHARE 16
#define MAX_RESERVE (64 * MIB)

static _Atomic uint64_t limit = UINT64_MAX;
static _Atomic uint64_t used;

void memory_set_limit(uint64_t bytes)
{
    limit = bytes;
}

uint64_t memory_limit(void)
{
    return limit;
}

uint64_t memory_used(void)
{
    return used;
}

static bool charge_within(uint64_t allowed, uint64_t bytes)
{
    uint64_t before = used;
    do {
        if (bytes > allowed || before > allowed - bytes)
            return false;
    } while (!atomic_compare_exchange_weak(&used, &before, before + bytes));
    return true;
}

bool memory_charge(uint64_t bytes, struct error *err)
{
    uint64_t whole = limit;
    uint64_t reserve = whole / RESERVE_SHARE;
    if (reserve > MAX_RESERVE)
        reserve = MAX_RESERVE;
    return charge_within(whole - reserve, bytes) ||
           error_set(err, ERROR_OUT_OF_MEMORY,
                     "out of memory: %.1f MiB more would pass limits.memory (%.1f MiB, of which "
                     "%.1f are in use and %.1f are kept for requests); raise it, or keep fewer "
                     "`columns`",
                     (double)bytes / MIB, (double)whole / MIB, (double)used / MIB,
                     (double)reserve / MIB);
}

bool memory_charge_request(uint64_t bytes, struct error *err)
{
    return charge_within(limit, bytes) ||
           error_set(err, ERROR_OVERLOADED,
                     "no room within limits.memory (%.1f MiB): try again, send smaller batches, or "
                     "raise the limit",
                     (double)limit / MIB);
}

void memory_refund(uint64_t bytes)
{
    used -= bytes;
}

static size_t whole_pages(size_t size)
{
    return align_up(size, (size_t)sysconf(_SC_PAGESIZE));
}

/* mremap moves page tables and no bytes, so growing in small steps is cheap, and the budget is
 * charged little more than is used. */
static size_t next_capacity(size_t capacity, size_t size)
{
    size_t step = capacity < MIB ? capacity : capacity / 8;
    size_t stepped = capacity + (step < MAX_GROWTH ? step : MAX_GROWTH);
    if (size < stepped)
        size = stepped;
    /* The kernel aligns a mapping for huge pages only if its size is a multiple of them. */
    return size < HUGE_PAGES_FROM ? whole_pages(size) : align_up(size, HUGE_PAGE);
}

static void *remap(const struct region *region, size_t capacity)
{
#ifndef __SANITIZE_THREAD__
    if (region->data)
        return mremap(region->data, region->capacity, capacity, MREMAP_MAYMOVE);
#endif
    void *data = mmap(NULL, capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
#ifdef __SANITIZE_THREAD__
    /* ThreadSanitizer does not follow mremap, and would blame the address's former user. */
    if (data != MAP_FAILED && region->data) {
        memcpy(data, region->data, region->capacity);
        munmap(region->data, region->capacity);
    }
#endif
    return data;
}

static void remove_file(struct region *region)
{
    if (region->path)
        unlink(region->path);
    close(region->fd);
    free(region->path);
    region->path = NULL;
}

static bool grow_on_disk(struct region *region, size_t capacity, struct error *err)
{
    if (!region->data &&
        (region->fd = file_create_temporary(region->folder, &region->path, err)) < 0)
        return false;
    /* With its blocks allocated now, a full disk is an error here and not a signal at a write. */
    errno =
        posix_fallocate(region->fd, (off_t)region->capacity, (off_t)(capacity - region->capacity));
    void *data = errno ? MAP_FAILED
                       : mmap(NULL, capacity, PROT_READ | PROT_WRITE, MAP_SHARED, region->fd, 0);
    if (data == MAP_FAILED) {
        error_format(err, errno == ENOMEM ? ERROR_OUT_OF_MEMORY : ERROR_DISK,
                     "cannot write %.1f MiB in %s: %s", (double)capacity / MIB, region->folder,
                     strerror(errno));
        if (!region->data)
            remove_file(region);
        return false;
    }
    /* A new mapping, rather than a longer one, leaves what is already written to the page cache. */
    if (region->data)
        munmap(region->data, region->capacity);
    region->data = data;
    region->capacity = capacity;
    return true;
}

bool region_reserve(struct region *region, size_t size, struct error *err)
{
    if (size <= region->capacity)
        return true;
    if (size > SIZE_MAX / 2)
        return error_no_memory(err);
    size_t capacity = next_capacity(region->capacity, size);
    if (region->folder)
        return grow_on_disk(region, capacity, err);
    if (!memory_charge(capacity - region->capacity, err))
        return false;
    void *data = remap(region, capacity);
    if (data == MAP_FAILED) {
        memory_refund(capacity - region->capacity);
        return error_set(err, ERROR_OUT_OF_MEMORY, "out of memory: the system refused %.1f MiB",
                         (double)capacity / MIB);
    }
    if (capacity >= HUGE_PAGES_FROM)
        madvise(data, capacity, MADV_HUGEPAGE);
    region->data = data;
    region->capacity = capacity;
    return true;
}

static void give_back(const struct region *region, size_t from, size_t to)
{
    munmap(region->data + from, to - from);
    if (region->folder)
        fallocate(region->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)from,
                  (off_t)(to - from));
    else
        memory_refund(to - from);
}

void region_trim(struct region *region, size_t size)
{
    size_t kept = whole_pages(size);
    if (kept >= region->capacity)
        return;
    if (region->folder && !kept) {
        munmap(region->data + region->released, region->capacity - region->released);
        remove_file(region);
    } else {
        give_back(region, kept ?: region->released, region->capacity);
        /* A file system without holes would bring the old bytes back if the region grew again. */
        if (region->folder)
            (void)!ftruncate(region->fd, (off_t)kept);
    }
    region->capacity = kept;
    if (!kept)
        *region = (struct region){.folder = region->folder};
}

void region_release_before(struct region *region, size_t offset)
{
    /* In large steps, which are a multiple of every page size. */
    offset = offset / HUGE_PAGE * HUGE_PAGE;
    if (offset <= region->released)
        return;
    give_back(region, region->released, offset);
    region->released = offset;
}

void region_free(struct region *region)
{
    region_trim(region, 0);
}
