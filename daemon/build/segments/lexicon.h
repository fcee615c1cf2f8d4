/* Numbers the segments' names in the order in which a build meets them. It stays in memory. */
#pragma once

#include "daemon/base/memory.h"
#include "daemon/build/segments/record.h"

enum {
    MAX_SEGMENTS = 1 << (8 * SEGMENT_NUMBER_SIZE),
    SHORT_NAME_SIZE = 7,
};

#define NO_SEGMENT UINT32_MAX

/* A short name is its own fingerprint: its bytes, and its size in the top byte. */
struct __attribute__((packed)) lexicon_slot {
    uint64_t fingerprint; /* 0: empty */
    uint32_t number;
};

struct lexicon {
    struct region slots;
    unsigned bits; /* of the number of slots */
    uint64_t seed; /* odd and random, so that no file can make names collide */
    struct region names;
    struct region ends; /* uint64_t: where each name ends in `names` */
    uint32_t count;
};

/* On all zeros. It is to be freed in any case. */
bool lexicon_init(struct lexicon *lexicon, struct error *err);
void lexicon_free(struct lexicon *lexicon);

/* The number of a name, or NO_SEGMENT. */
uint32_t lexicon_find(const struct lexicon *lexicon, struct text name);

/* Adds the name if it is new. */
bool lexicon_intern(struct lexicon *lexicon, struct text name, uint32_t *number, struct error *err);

struct text lexicon_name(const struct lexicon *lexicon, uint32_t number);

/* Fills `order` with the numbers, in the byte order of their names. Nothing is found after it. */
bool lexicon_sort(struct lexicon *lexicon, struct region *order, struct error *err);

static inline size_t lexicon_home(const struct lexicon *lexicon, uint64_t fingerprint)
{
    uint64_t mixed = fingerprint * lexicon->seed;
    return (mixed ^ mixed >> 32) * lexicon->seed >> (64 - lexicon->bits);
}

/* lexicon_find for a name of 1 to SHORT_NAME_SIZE bytes, where eight bytes can be read. */
static inline uint32_t lexicon_find_short(const struct lexicon *lexicon, struct text name)
{
    uint64_t word;
    memcpy(&word, name.data, sizeof word);
    uint64_t fingerprint = (word & ~(UINT64_MAX << 8 * name.size)) | (uint64_t)name.size << 56;
    const struct lexicon_slot *slots = (const struct lexicon_slot *)lexicon->slots.data;
    size_t mask = ((size_t)1 << lexicon->bits) - 1;
    size_t at = lexicon_home(lexicon, fingerprint);
    for (; slots[at].fingerprint != fingerprint; at = (at + 1) & mask)
        if (!slots[at].fingerprint)
            return NO_SEGMENT;
    return slots[at].number;
}
