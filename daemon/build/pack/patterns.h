/* Finds the patterns of a column's ids and numbers, and packs texts by them. */
#pragma once

#include "daemon/build/pack/sample.h"

struct pattern_table {
    struct codec codec;
    struct pattern_run runs[MOST_PATTERNS * MOST_RUNS];
};

/* The commonest patterns, for hex digits in the case of `letter`. Returns how many bytes of the
 * table make up the codec, or 0 if there is no pattern. */
size_t patterns_find(const struct column_sample *sample, char letter, struct pattern_table *table);

/* The size of the texts that fit each pattern, which patterns_encode needs. */
void patterns_measure(const struct codec *codec, uint8_t sizes[MOST_PATTERNS]);

/* Returns the end of the packed bytes, which are no more than the text's, or NULL if it fits no
 * pattern. */
char *patterns_encode(const struct codec *codec, const uint8_t sizes[MOST_PATTERNS],
                      struct text text, char *out);
