/*
 * Items are distributed over 256 partitions by the top byte of their hash. A partition is a chain
 * of chunks in one arena:
 *
 *     partition -> | link | item item ... | -> | link | item item ... | -> none
 *
 * Each partition is small enough to be sorted and copied out within the processor's cache. When
 * the arena is full, the sorted partitions go to disk as one run, and at the end the runs are
 * merged. So no partition ever has to fit in memory, however the ids are skewed.
 */
#include "daemon/build/segments/sort/sorter.h"

#include <stdlib.h>

#include "daemon/build/segments/sort/spill.h"

enum {
    PARTITIONS = 256,
    SMALLEST_CHUNK = 256,
    LARGEST_CHUNK = 32 << 10,
    RADIX_FROM = 32,
    RADIX_PASSES = 3, /* over the hash's lower bytes */
    PREFETCH_AHEAD = 8,
};

/* Offsets into the arena have 32 bits. */
#define LARGEST_ARENA ((uint64_t)4000 << 20)

/* The items of a chunk. The link to the chunk before lies just ahead of them. */
struct chunk_link {
    uint32_t start;
    uint32_t end; /* 0: no chunk */
};

struct sort_partition {
    struct chunk_link chunk;
    uint32_t room_end;
    uint32_t count;
};

struct sorter {
    uint64_t memory;
    struct region arena;
    size_t used;
    uint32_t fullest;   /* the most items in a partition, as of its last new chunk */
    struct region keys; /* uint64_t, hash above offset: a partition's, and as many for sorting */
    struct spill spill;
    struct sort_partition partitions[PARTITIONS];
};

struct sorter *sorter_create(const struct workspace *workspace, uint64_t memory, struct error *err)
{
    struct sorter *sorter = allocate(sizeof *sorter, err);
    if (!sorter)
        return NULL;
    sorter->spill.workspace = workspace;
    sorter->memory = memory < LARGEST_ARENA ? memory : LARGEST_ARENA;
    return sorter;
}

void sorter_free(struct sorter *sorter)
{
    if (!sorter)
        return;
    region_free(&sorter->arena);
    region_free(&sorter->keys);
    spill_close(&sorter->spill);
    free(sorter);
}

static const struct sort_item *item_at(const char *arena, uint64_t key)
{
    return (const struct sort_item *)(arena + (uint32_t)key);
}

static void list_keys(const char *arena, struct chunk_link chunk, uint64_t *keys)
{
    while (chunk.end) {
        for (uint32_t at = chunk.start; at < chunk.end; at += item_size(item_at(arena, at))) {
            __builtin_prefetch(arena + at + 1024);
            *keys++ = (uint64_t)item_at(arena, at)->hash << 32 | at;
        }
        memcpy(&chunk, arena + chunk.start - sizeof chunk, sizeof chunk);
    }
}

static int compare_keys(const void *a, const void *b, void *arena)
{
    return item_compare(item_at(arena, *(const uint64_t *)a), item_at(arena, *(const uint64_t *)b));
}

/* A radix sort that alternates between the two arrays. Returns the one that the result is in. */
static uint64_t *sort_by_hash(uint64_t *keys, uint64_t *spare, size_t count)
{
    uint32_t starts[RADIX_PASSES][256] = {0};
    for (size_t i = 0; i < count; i++)
        for (unsigned pass = 0; pass < RADIX_PASSES; pass++)
            starts[pass][(uint8_t)(keys[i] >> (32 + 8 * pass))]++;
    for (unsigned pass = 0; pass < RADIX_PASSES; pass++) {
        uint32_t *start = starts[pass];
        for (uint32_t byte = 0, total = 0; byte < 256; byte++) {
            total += start[byte];
            start[byte] = total - start[byte];
        }
        for (size_t i = 0; i < count; i++)
            spare[start[(uint8_t)(keys[i] >> (32 + 8 * pass))]++] = keys[i];
        uint64_t *sorted = spare;
        spare = keys;
        keys = sorted;
    }
    return keys;
}

/* Sorts the leading keys that share a hash, and counts them. Nearly always they are one id. */
static size_t settle_ties(char *arena, uint64_t *keys, size_t count)
{
    const struct sort_item *first = item_at(arena, keys[0]);
    bool one_id = true;
    size_t tied = 1;
    for (; tied < count && keys[tied] >> 32 == first->hash; tied++)
        one_id = one_id && item_same_id(first, item_at(arena, keys[tied]));
    if (!one_id)
        qsort_r(keys, tied, sizeof *keys, compare_keys, arena);
    return tied;
}

static bool drain_partition(struct sorter *sorter, const struct sort_partition *partition,
                            item_visitor *visit, void *context, struct error *err)
{
    size_t count = partition->count;
    if (!workspace_check(sorter->spill.workspace, err) ||
        !region_reserve(&sorter->keys, 2 * count * sizeof(uint64_t), err))
        return false;
    char *arena = sorter->arena.data;
    uint64_t *keys = (uint64_t *)sorter->keys.data;
    list_keys(arena, partition->chunk, keys);
    if (count < RADIX_FROM)
        qsort_r(keys, count, sizeof *keys, compare_keys, arena);
    else
        keys = sort_by_hash(keys, keys + count, count);

    for (size_t i = 0, settled = 0; i < count; i++) {
        if (i + PREFETCH_AHEAD < count) {
            const char *ahead = (const char *)item_at(arena, keys[i + PREFETCH_AHEAD]);
            __builtin_prefetch(ahead);
            __builtin_prefetch(ahead + 63);
        }
        if (i == settled)
            settled += settle_ties(arena, keys + i, count - i);
        if (!visit(context, item_at(arena, keys[i]), err))
            return false;
    }
    return true;
}

static bool drain_arena(struct sorter *sorter, item_visitor *visit, void *context,
                        struct error *err)
{
    for (size_t i = 0; i < PARTITIONS; i++)
        if (sorter->partitions[i].count > 0 &&
            !drain_partition(sorter, &sorter->partitions[i], visit, context, err))
            return false;
    memset(sorter->partitions, 0, sizeof sorter->partitions);
    sorter->used = 0;
    sorter->fullest = 0;
    region_free(&sorter->keys);
    return true;
}

static bool spill_arena(struct sorter *sorter, struct error *err)
{
    return spill_begin_run(&sorter->spill, err) &&
           drain_arena(sorter, spill_append, &sorter->spill, err) &&
           spill_end_run(&sorter->spill, err);
}

/* Chunks grow with the arena, so that the unfilled ones are a small share of it. */
static size_t chunk_size(const struct sorter *sorter, size_t item_size)
{
    size_t size = sorter->used / PARTITIONS / 8;
    if (size > LARGEST_CHUNK)
        size = LARGEST_CHUNK;
    if (size < SMALLEST_CHUNK)
        size = SMALLEST_CHUNK;
    return sizeof(struct chunk_link) + (size < item_size ? item_size : size);
}

static bool add_chunk(struct sorter *sorter, struct sort_partition *partition, size_t item_size,
                      struct error *err)
{
    if (partition->count > sorter->fullest)
        sorter->fullest = partition->count;
    size_t size = chunk_size(sorter, item_size);
    size_t for_sorting = 2 * sizeof(uint64_t) * sorter->fullest;
    if (sorter->used + size + for_sorting > sorter->memory && !spill_arena(sorter, err))
        return false;
    if (!region_reserve(&sorter->arena, sorter->used + size, err))
        return false;
    memcpy(sorter->arena.data + sorter->used, &partition->chunk, sizeof(struct chunk_link));
    uint32_t start = (uint32_t)(sorter->used + sizeof(struct chunk_link));
    sorter->used += size;
    partition->chunk = (struct chunk_link){start, start};
    partition->room_end = (uint32_t)sorter->used;
    return true;
}

bool sorter_add(struct sorter *sorter, const struct sort_item *item, struct error *err)
{
    struct sort_partition *partition = &sorter->partitions[item->hash >> 24];
    size_t size = item_size(item);
    if (partition->room_end - partition->chunk.end < size &&
        !add_chunk(sorter, partition, size, err))
        return false;
    char *room = sorter->arena.data + partition->chunk.end;
    /* The hardware prefetcher cannot follow 256 streams of writes. */
    __builtin_prefetch(room + 128, 1);
    memcpy(room, item, size);
    partition->chunk.end += (uint32_t)size;
    partition->count++;
    return true;
}

bool sorter_drain(struct sorter *sorter, item_visitor *visit, void *context, struct error *err)
{
    if (sorter->spill.run_count == 0)
        return drain_arena(sorter, visit, context, err);
    if (!spill_arena(sorter, err))
        return false;
    region_free(&sorter->arena);
    return spill_merge(&sorter->spill, sorter->memory, visit, context, err);
}
