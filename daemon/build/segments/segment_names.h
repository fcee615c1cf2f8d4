/*
 * A hash table that numbers the segments in the order in which a build meets their names. Items
 * hold these numbers; the image holds ranks, which are only known after the last line.
 */
#pragma once

#include "daemon/base/memory.h"
#include "daemon/build/segments/item.h"

enum {
    MAX_SEGMENTS = 1 << (8 * SEGMENT_NUMBER_SIZE),
    SHORT_NAME_SIZE = 7,
};

#define NO_SEGMENT UINT32_MAX

/* A short name is its own fingerprint: its bytes, and its size in the top byte. */
struct __attribute__((packed)) segment_name_slot {
    uint64_t fingerprint; /* 0: empty */
    uint32_t number;
};

struct segment_names {
    struct region slots;
    unsigned bits; /* of the number of slots */
    uint64_t seed; /* odd and random, so that no file can make names collide */
    struct region bytes;
    struct region ends;  /* uint64_t: where each name ends in `bytes` */
    struct region order; /* uint32_t: the number that has each rank; filled by the sort */
    uint32_t count;
};

/* `names` starts as all zeros, and is to be freed in any case. */
bool segment_names_init(struct segment_names *names, struct error *err);
void segment_names_free(struct segment_names *names);

/* The number of a name, or NO_SEGMENT. */
uint32_t segment_names_find(const struct segment_names *names, struct text name);

/* Adds the name if it is new. */
bool segment_names_intern(struct segment_names *names, struct text name, uint32_t *number,
                          struct error *err);

struct text segment_names_get(const struct segment_names *names, uint32_t number);

/* Ranks the names in byte order. It frees the slots, so nothing can be found or added after it. */
bool segment_names_sort(struct segment_names *names, struct error *err);

static inline size_t segment_names_home(const struct segment_names *names, uint64_t fingerprint)
{
    uint64_t mixed = fingerprint * names->seed;
    return (mixed ^ mixed >> 32) * names->seed >> (64 - names->bits);
}

/* segment_names_find for a name of 1 to SHORT_NAME_SIZE bytes, where eight bytes can be read. */
static inline uint32_t segment_names_find_short(const struct segment_names *names, struct text name)
{
    uint64_t word;
    memcpy(&word, name.data, sizeof word);
    uint64_t fingerprint = (word & ~(UINT64_MAX << 8 * name.size)) | (uint64_t)name.size << 56;
    const struct segment_name_slot *slots = (const struct segment_name_slot *)names->slots.data;
    size_t mask = ((size_t)1 << names->bits) - 1;
    size_t at = segment_names_home(names, fingerprint);
    for (; slots[at].fingerprint != fingerprint; at = (at + 1) & mask)
        if (!slots[at].fingerprint)
            return NO_SEGMENT;
    return slots[at].number;
}
