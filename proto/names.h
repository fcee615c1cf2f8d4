/* Comparing names of columns and files: without regard to case, and in natural order. */
#pragma once

#include "proto/buffer.h"

struct name_list {
    const char *const *names;
    size_t count;
};

struct string_pair {
    const char *name;
    const char *value;
};

struct pair_list {
    const struct string_pair *pairs;
    size_t count;
};

/* Appends the Unicode case folding of UTF-8 text. */
void name_append_folded(struct buffer *out, struct text text);

bool name_folds_to(struct text text, struct text folded);

/* Equal but for letter case and outer spaces: how column names match when none does exactly. */
bool name_matches_loosely(struct text a, struct text b);

/* Byte order, except that runs of digits compare as numbers. 0 only for equal names. */
int name_compare_naturally(const char *a, const char *b);

/* Byte order, for qsort and bsearch over an array of `const char *`. */
int name_compare_pointers(const void *a, const void *b);
