/*
 * The keys that one table has missed most of late, from a sample of bounded size.
 *
 * The first few thousand misses in every ten seconds are all taken. After that one in two is, then
 * one in four and so on, each with the weight of those that it stands for. So a quiet table's
 * counts are exact, and a busy table pays one comparison for nearly every miss.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "proto/error.h"

enum { MISSED_KEY_SIZE = 224, MISSED_KEYS = 256 };

struct missed_key {
    uint64_t count;
    uint64_t rank; /* the count, and that of the key which it displaced */
    uint64_t hash;
    size_t size; /* of the whole key, of which `text` may hold only the start */
    char text[MISSED_KEY_SIZE];
};

/* For any thread. All zeros is an empty sample. Moments are monotonic_ns(). */
struct miss_sample {
    _Atomic int64_t round_ends_at;
    _Atomic uint64_t stride; /* in this round, one of so many misses is taken: a power of two */

    atomic_bool is_busy; /* a lock for the rest, which lookups only try */
    uint64_t taken;      /* in this round */
    int64_t faded_at;
    struct missed_key *keys; /* NULL until the first miss */
};

/* Chooses which of one query's misses are taken, numbered from 0. All zeros to begin with. */
struct miss_picker {
    uint64_t next;   /* none before this one is */
    uint64_t stride; /* `next` was drawn from a block of so many misses */
    uint64_t block_end;
    uint64_t random;
};

/* For a miss whose number is at least `picker->next`. It never waits. */
void misses_offer(struct miss_sample *sample, struct miss_picker *picker, uint64_t number,
                  struct text key, int64_t now);

/* The rest may wait. The first takes the keys out of a client's sample, and gives their number. The
 * second adds them to the daemon's. */
size_t misses_drain(struct miss_sample *sample, struct missed_key keys[MISSED_KEYS]);
void misses_merge(struct miss_sample *sample, const struct missed_key *keys, size_t count);

/* The most missed first, to be freed. */
struct missed_key *misses_list(struct miss_sample *sample, size_t *count, struct error *err);
void misses_forget(struct miss_sample *sample);
