/* A small map from a text, within a numbered scope, to a number. All zeros is an empty one. */
#pragma once

#include "daemon/base/memory.h"

/* The caller must stop adding once `size` passes this, since offsets have 32 bits. */
#define INTERNER_CAPACITY ((size_t)1 << 30)

struct interned {
    uint32_t scope;
    uint32_t number;
    uint32_t size;
    uint32_t uses; /* for its owner to count in; starts as 0 */
    char text[];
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

/* The text must be new to its scope. */
bool interner_add(struct interner *interner, uint32_t scope, struct text text, uint32_t number,
                  struct error *err);

/* Iterates in the order of addition. Pass NULL for the first; NULL follows the last. */
const struct interned *interner_next(const struct interner *interner,
                                     const struct interned *interned);

/* Leaves it empty, with its seed. */
void interner_free(struct interner *interner);
