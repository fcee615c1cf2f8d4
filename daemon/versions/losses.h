/* What a new version of a table has lost of the last one: keys, and the cells of the keys kept. */
#pragma once

#include "daemon/settings/row_rules.h"
#include "proto/image/image.h"

enum { EXAMPLES_SIZE = 3 * QUOTED_SIZE };

struct loss {
    enum {
        LOSS_NONE,
        LOSS_KEYS,
        LOSS_CELLS,
        LOSS_VARIETY, /* a column of many different values has only one */
    } kind;
    uint64_t lost;
    uint64_t out_of;
    char column[QUOTED_SIZE];
    char only_value[QUOTED_SIZE];
    char examples[EXAMPLES_SIZE]; /* up to three keys */
};

/*
 * Finds the first loss that is greater than `share`. `rules` are those of `after`. It reads
 * `before` only until the outcome is certain, which for an ordinary change is half of it, or
 * just the rows that changed if `after` is `before` with one more layer.
 */
bool loss_find(const struct image *before, const struct image *after, const struct row_rules *rules,
               double share, struct loss *loss, struct error *err);

/* Up to three keys that `before` has and `after` lacks, or empty text. */
bool loss_find_examples(const struct image *before, const struct image *after,
                        char examples[EXAMPLES_SIZE], struct error *err);
