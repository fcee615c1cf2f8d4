/*
 * Builds the dictionary, which stores a column's repeated values once. It decides as the rows come,
 * so a build never holds the table in a larger form. A column gets a fixed number of codes, and
 * more in proportion to the bytes that its repeats have saved. So a column of few values soon has a
 * code for each, while one of unique values runs out. That one is then looked up only for a sample
 * of its rows, which is enough to notice if later rows do repeat.
 */
#pragma once

#include "daemon/base/row.h"
#include "daemon/build/rows/encode.h"
#include "daemon/build/rows/interner.h"

#define NO_CODE UINT32_MAX

struct column_stats {
    uint64_t saved; /* bytes, by repeats */
    uint32_t codes;
    uint32_t misses; /* consecutive values that had no code and got none */
    uint32_t to_skip;
};

/* Starts as zeros, but for the interner's seed. */
struct dictionary_builder {
    struct interner values;
    struct region stats;
    uint32_t slots;
    uint32_t restarts; /* how often the build has begun its codes anew */
    bool is_off;       /* no value gets a code, so the records are in their plain form */
};

/* The out-of-line part of dictionary_code. */
bool dictionary_lookup(struct dictionary_builder *dictionary, const struct cell_value *value,
                       uint32_t *code, struct error *err);

/* Whether the column is between samples, so that its next value is stored without a lookup. */
ALWAYS_INLINE bool dictionary_skips(struct dictionary_builder *dictionary, uint32_t slot)
{
    struct column_stats *stats = (struct column_stats *)dictionary->stats.data;
    if (slot >= dictionary->slots || !stats[slot].to_skip)
        return dictionary->is_off;
    stats[slot].to_skip--;
    return true;
}

/* The value's code, or NO_CODE if it is to be stored in its row. */
ALWAYS_INLINE bool dictionary_code(struct dictionary_builder *dictionary,
                                   const struct cell_value *value, uint32_t *code,
                                   struct error *err)
{
    *code = NO_CODE;
    return dictionary_skips(dictionary, value->slot) ||
           dictionary_lookup(dictionary, value, code, err);
}

/* The same for up to BATCH_ROWS values of one column. Its memo, if it has one, keeps the codes. */
bool dictionary_code_column(struct dictionary_builder *dictionary, const struct cell_value *values,
                            size_t count, const struct batch_column *column, uint32_t *codes,
                            struct error *err);

/* Writes the dictionary section (cell.h) of a table with `slots` at `*end`, and moves that on. */
bool dictionary_write(const struct dictionary_builder *dictionary, uint32_t slots,
                      struct region *region, size_t *end, struct error *err);

void dictionary_free(struct dictionary_builder *dictionary);
