/*
 * Keeps a column's repeated values once. It decides as the rows come, so a build never holds the
 * table in a larger form: a new value costs credit, and each repeat earns the bytes that it saves.
 * A column of few values soon has them all; one of unique values runs out of credit, and then is
 * only sampled now and then, in case it changes its ways.
 */
#pragma once

#include "daemon/build/rows/interner.h"
#include "proto/image/rows/cell.h"

#define NO_CODE UINT32_MAX

struct column_habits {
    uint64_t earned;
    uint32_t codes;
    uint32_t misses; /* in a row */
    uint32_t resting;
};

/* Starts as zeros, but for the interner's seed. */
struct dictionary {
    struct interner values;
    struct region habits;
    uint32_t slots;
};

bool dictionary_consult(struct dictionary *dictionary, const struct value *value, uint32_t *code,
                        struct error *err);

/* Whether the column is resting, so that its next value goes in its row without a look. */
ALWAYS_INLINE bool dictionary_passes(struct dictionary *dictionary, uint32_t slot)
{
    struct column_habits *habits = (struct column_habits *)dictionary->habits.data;
    if (slot >= dictionary->slots || !habits[slot].resting)
        return false;
    habits[slot].resting--;
    return true;
}

/* The value's code, or NO_CODE if it is to be stored in its row. */
ALWAYS_INLINE bool dictionary_code(struct dictionary *dictionary, const struct value *value,
                                   uint32_t *code, struct error *err)
{
    *code = NO_CODE;
    return dictionary_passes(dictionary, value->slot) ||
           dictionary_consult(dictionary, value, code, err);
}

/* Writes the dictionary section (cell.h) of a table with `slots` at `*end`, and moves that on. */
bool dictionary_write(const struct dictionary *dictionary, uint32_t slots, struct region *region,
                      size_t *end, struct error *err);

void dictionary_free(struct dictionary *dictionary);
