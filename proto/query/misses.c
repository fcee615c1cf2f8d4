/*
 * A key's hash chooses one set of slots. A new key takes the slot of the set's lowest rank and adds
 * to that rank, as in the Space-Saving method (Metwally, Agrawal and El Abbadi, 2005), so a flood
 * of keys that never repeat cannot keep a frequent one out.
 */
#include "proto/query/misses.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/param.h>

#include "proto/digest.h"
#include "proto/timestamp.h"

enum {
    SETS = 16,
    SLOTS_IN_A_SET = MISSED_KEYS / SETS,
    TAKEN_IN_FULL = 4096,
    TAKEN_AT_A_STRIDE = 1024,
};

#define ROUND_NS (10 * INT64_C(1000000000))
#define HALF_LIFE_NS (90 * ROUND_NS)

static bool try_lock(struct miss_sample *sample)
{
    return !atomic_exchange_explicit(&sample->is_busy, true, memory_order_acquire);
}

static void await_lock(struct miss_sample *sample)
{
    while (!try_lock(sample))
        sched_yield();
}

static void unlock(struct miss_sample *sample)
{
    atomic_store_explicit(&sample->is_busy, false, memory_order_release);
}

static void fade(struct miss_sample *sample, int64_t now)
{
    int64_t halvings = (now - sample->faded_at) / HALF_LIFE_NS;
    if (halvings <= 0)
        return;
    sample->faded_at += halvings * HALF_LIFE_NS;
    for (struct missed_key *slot = sample->keys; slot < sample->keys + MISSED_KEYS; slot++) {
        slot->count >>= MIN(halvings, 63);
        slot->rank >>= MIN(halvings, 63);
    }
}

/* Adds `weight` to the key's slot. A slot that the key has just taken has a count of 0. */
static struct missed_key *claim_slot(struct missed_key *keys, uint64_t hash, struct text key,
                                     uint64_t weight)
{
    struct missed_key *set = keys + hash % SETS * SLOTS_IN_A_SET;
    struct missed_key *lowest = set;
    for (struct missed_key *slot = set; slot < set + SLOTS_IN_A_SET; slot++) {
        if (slot->hash == hash) {
            slot->rank += weight;
            slot->count += weight;
            return slot;
        }
        if (slot->rank < lowest->rank)
            lowest = slot;
    }
    lowest->count = 0;
    lowest->rank += weight;
    lowest->hash = hash;
    lowest->size = key.size;
    if (key.size)
        memcpy(lowest->text, key.data, MIN(key.size, MISSED_KEY_SIZE));
    return lowest;
}

static bool make_ready(struct miss_sample *sample, int64_t now)
{
    if (!sample->keys) {
        sample->keys = calloc(MISSED_KEYS, sizeof *sample->keys);
        sample->faded_at = now;
    }
    if (sample->keys)
        fade(sample, now);
    return sample->keys;
}

static void slow_down(struct miss_sample *sample, int64_t now)
{
    if (now >= sample->round_ends_at) {
        sample->taken = 0;
        sample->stride = 1;
        sample->round_ends_at = now + ROUND_NS;
    }
    if (++sample->taken >= TAKEN_IN_FULL && sample->taken % TAKEN_AT_A_STRIDE == 0)
        sample->stride = MIN(2 * sample->stride, UINT32_MAX / 2 + 1);
}

static void take(struct miss_sample *sample, struct text key, uint64_t weight, int64_t now)
{
    if (!try_lock(sample))
        return;
    if (make_ready(sample, now)) {
        /* A count starts at 1, or a key that missed once and happened to be taken would stand out.
         */
        struct missed_key *slot = claim_slot(sample->keys, digest_of(key).low, key, weight);
        slot->count = slot->count ?: 1;
    }
    slow_down(sample, now);
    unlock(sample);
}

/* One miss is drawn from each block, since a fixed step could fall in with a batch's pattern. */
static void draw(const struct miss_sample *sample, struct miss_picker *picker, int64_t now)
{
    picker->stride = now < sample->round_ends_at ? sample->stride : 1;
    picker->random = (picker->random ^ (uint64_t)now) * UINT64_C(0x9e3779b97f4a7c15) + 1;
    picker->next =
        picker->block_end + (picker->random >> 32) * picker->stride / (UINT64_C(1) << 32);
    picker->block_end += picker->stride;
}

void misses_offer(struct miss_sample *sample, struct miss_picker *picker, uint64_t number,
                  struct text key, int64_t now)
{
    if (!picker->stride)
        draw(sample, picker, now);
    if (number < picker->next)
        return;
    take(sample, key, picker->stride, now);
    draw(sample, picker, now);
}

size_t misses_drain(struct miss_sample *sample, struct missed_key keys[MISSED_KEYS])
{
    size_t count = 0;
    await_lock(sample);
    for (size_t i = 0; sample->keys && i < MISSED_KEYS; i++) {
        if (sample->keys[i].count)
            keys[count++] = sample->keys[i];
        sample->keys[i] = (struct missed_key){0};
    }
    unlock(sample);
    return count;
}

void misses_merge(struct miss_sample *sample, const struct missed_key *keys, size_t count)
{
    int64_t now = monotonic_ns();
    await_lock(sample);
    for (const struct missed_key *key = keys; key < keys + count && make_ready(sample, now);
         key++) {
        struct missed_key *slot =
            claim_slot(sample->keys, key->hash, (struct text){key->text, key->size}, key->count);
        slot->count = slot->count ?: key->count;
    }
    unlock(sample);
}

static int most_missed_first(const void *left, const void *right)
{
    const struct missed_key *a = left;
    const struct missed_key *b = right;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    return text_compare((struct text){a->text, MIN(a->size, MISSED_KEY_SIZE)},
                        (struct text){b->text, MIN(b->size, MISSED_KEY_SIZE)});
}

struct missed_key *misses_list(struct miss_sample *sample, size_t *count, struct error *err)
{
    struct missed_key *list = allocate(MISSED_KEYS * sizeof *list, err);
    if (!list)
        return NULL;
    await_lock(sample);
    if (sample->keys) {
        fade(sample, monotonic_ns());
        memcpy(list, sample->keys, MISSED_KEYS * sizeof *list);
    }
    unlock(sample);
    qsort(list, MISSED_KEYS, sizeof *list, most_missed_first);
    for (*count = 0; *count < MISSED_KEYS && list[*count].count;)
        ++*count;
    return list;
}

void misses_forget(struct miss_sample *sample)
{
    await_lock(sample);
    free(sample->keys);
    sample->keys = NULL;
    unlock(sample);
}
