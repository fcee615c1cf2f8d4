/* Counting how often each text occurs. All zeros is an empty counter. */
#pragma once

#include "proto/buffer.h"

struct counter {
    struct counter_slot *slots; /* open addressing, at most half full */
    size_t capacity;
    size_t used;
    uint64_t seed;
    struct buffer entries;
};

struct counted {
    uint64_t count;
    uint64_t start; /* of the text, as a number that sorts in the same way */
    struct text text;
};

/* False without memory. */
bool counter_add(struct counter *counter, struct text text);

/* The `used` texts: greatest count first, then in byte order. Nothing can be added afterwards. */
const struct counted *counter_sort(struct counter *counter);

void counter_free(struct counter *counter);
