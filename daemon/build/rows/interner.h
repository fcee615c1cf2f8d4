/* A small map from a text, within a numbered scope, to a number. All zeros is an empty one. */
#pragma once

#include "daemon/base/memory.h"
#include "proto/image/rows/hash.h"

/* The caller must stop adding once `size` passes this, since offsets have 32 bits. */
#define INTERNER_CAPACITY ((size_t)1 << 30)

struct interned {
    uint32_t scope;
    uint32_t number;
    uint32_t size;
    uint32_t uses; /* for its owner to count in; starts as 0 */
    char text[];
};

struct interner_slot {
    uint32_t hash; /* 0 in a free slot */
    uint32_t offset;
};

struct interner {
    struct region texts;
    size_t size;
    struct region slots;
    uint32_t mask;
    uint32_t count;
    uint64_t seed;
};

/* NULL if the text is absent. The result is valid until the next addition. */
const struct interned *interner_find(const struct interner *interner, uint32_t scope,
                                     struct text text);

/* These are interner_find in steps, of which the prefetches may be left out. */
ALWAYS_INLINE uint32_t interner_hash(const struct interner *interner, uint32_t scope,
                                     struct text text)
{
    return ((uint32_t)hash_text(text, interner->seed) + scope * 0x9e3779b1U) | 1U << 31;
}

ALWAYS_INLINE const struct interner_slot *interner_slot_at(const struct interner *interner,
                                                           uint32_t place)
{
    return (const struct interner_slot *)interner->slots.data + (place & interner->mask);
}

ALWAYS_INLINE void interner_prefetch_slot(const struct interner *interner, uint32_t hash)
{
    if (interner->count)
        __builtin_prefetch(interner_slot_at(interner, hash));
}

ALWAYS_INLINE void interner_prefetch_text(const struct interner *interner, uint32_t hash)
{
    if (interner->count)
        __builtin_prefetch(interner->texts.data + interner_slot_at(interner, hash)->offset);
}

ALWAYS_INLINE const struct interned *interner_find_hashed(const struct interner *interner,
                                                          uint32_t scope, struct text text,
                                                          uint32_t hash)
{
    if (!interner->count)
        return NULL;
    const struct interner_slot *slot;
    for (uint32_t place = hash; (slot = interner_slot_at(interner, place))->hash; place++) {
        if (slot->hash != hash)
            continue;
        const struct interned *interned = (const void *)(interner->texts.data + slot->offset);
        if (interned->scope == scope &&
            bytes_equal((struct text){interned->text, interned->size}, text))
            return interned;
    }
    return NULL;
}

/* The text must be new to its scope. */
bool interner_add(struct interner *interner, uint32_t scope, struct text text, uint32_t number,
                  struct error *err);

/* Iterates in the order of addition. Pass NULL for the first; NULL follows the last. */
const struct interned *interner_next(const struct interner *interner,
                                     const struct interned *interned);

/* Leaves it empty, with its seed. */
void interner_free(struct interner *interner);
