/*
 * Indexing on several cores, for the usual large table: no key twice, and one name for each.
 *
 * Most of indexing is waiting for buckets, and cores can wait side by side. Each takes a range of
 * buckets, reads all records, and inserts those whose home lies in its range. Equal keys have one
 * home, so one thread meets both; it then gives up for all, and indexer.c does the work in order.
 * The few keys that would overflow into the next range are inserted last, by one thread.
 */
#include <stdatomic.h>

#include "daemon/base/thread.h"
#include "daemon/build/rows/draft.h"
#include "proto/image/rows/hash.h"

enum {
    MOST_SHARES = 4,
    FEWEST_RECORDS = 1 << 16,
    ROUND = 32,
    READ_AHEAD = 2048,
    MOST_LEFT_OVER = 256
};

struct hashed {
    uint64_t offset;
    uint64_t hash;
};

struct share {
    const struct store *store;
    struct index index;
    struct bucket *first;
    struct bucket *end;
    atomic_bool *given_up;
    struct hashed left_over[MOST_LEFT_OVER];
    size_t left_over_count;
    pthread_t thread;
    bool has_thread;
};

ALWAYS_INLINE bool is_repeat(const struct share *share, struct hashed key)
{
    const char *base = share->store->memory.data;
    struct probe probe = probe_start(&share->index, key.hash);
    for (uint64_t other; (other = probe_next(&share->index, &probe));)
        if (bytes_equal(record_key(base + other), record_key(base + key.offset)))
            return true;
    return false;
}

ALWAYS_INLINE bool fits_in_range(const struct share *share, uint64_t hash)
{
    struct bucket *bucket = index_home(&share->index, hash);
    while (bucket < share->end && !bucket_vacancies(&share->index, bucket))
        bucket++;
    return bucket < share->end;
}

ALWAYS_INLINE bool insert(struct share *share, struct hashed key)
{
    if (UNLIKELY(is_repeat(share, key)))
        return false;
    if (LIKELY(fits_in_range(share, key.hash)))
        index_insert(&share->index, key.hash, key.offset);
    else if (share->left_over_count < MOST_LEFT_OVER)
        share->left_over[share->left_over_count++] = key;
    else
        return false;
    return true;
}

/* Whose a record is cannot be predicted, so no branch here depends on it. */
ALWAYS_INLINE size_t gather(const struct share *share, uint64_t *offset, struct hashed *keys)
{
    const char *base = share->store->memory.data;
    size_t count = 0;
    while (count < ROUND && *offset < share->store->end) {
        struct record record = record_at(base + *offset);
        uint64_t hash = hash_text(record.key.text, share->index.seed);
        struct bucket *home = index_home(&share->index, hash);
        keys[count] = (struct hashed){*offset, hash};
        bool own = (size_t)(home - share->first) < (size_t)(share->end - share->first);
        __builtin_prefetch(share->first + own * (home - share->first), 1);
        __builtin_prefetch(record.end + READ_AHEAD);
        count += own;
        *offset = (uint64_t)(record.end - base);
    }
    return count;
}

/* A few keys need more than their home bucket. Asked for together, those waits overlap too. */
ALWAYS_INLINE void look_further(const struct share *share, const struct hashed *keys, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct probe probe = probe_start(&share->index, keys[i].hash);
        __builtin_prefetch(probe.bucket + !bucket_vacancies(&share->index, probe.bucket), 1);
        if (UNLIKELY(probe.matches))
            __builtin_prefetch(share->store->memory.data + probe_take(&share->index, &probe));
    }
}

static void index_share(void *argument)
{
    struct share *share = argument;
    memset(share->first, 0, (size_t)(share->end - share->first) * sizeof(struct bucket));
    struct hashed rounds[2][ROUND];
    uint64_t offset = FIRST_RECORD;
    size_t count = gather(share, &offset, rounds[0]);
    for (unsigned now = 0; count && !*share->given_up; now ^= 1) {
        look_further(share, rounds[now], count);
        size_t coming = gather(share, &offset, rounds[now ^ 1]);
        for (size_t i = 0; i < count; i++)
            if (UNLIKELY(!insert(share, rounds[now][i])))
                *share->given_up = true;
        count = coming;
    }
}

static bool insert_left_over(const struct share *share)
{
    for (const struct hashed *key = share->left_over;
         key < share->left_over + share->left_over_count; key++) {
        if (is_repeat(share, *key))
            return false;
        index_insert(&share->index, key->hash, key->offset);
    }
    return true;
}

bool draft_index_in_parallel(const struct draft *draft, const struct index *index)
{
    const struct store *store = &draft->store;
    size_t count = draft->cores < MOST_SHARES ? draft->cores : MOST_SHARES;
    if (count < 2 || store->records < FEWEST_RECORDS || store->other_names || store->removals)
        return false;

    atomic_bool given_up = false;
    struct share shares[MOST_SHARES];
    for (size_t i = 0; i < count; i++) {
        struct share *share = &shares[i];
        *share = (struct share){.store = store,
                                .index = *index,
                                .first = index->buckets + index->count * i / count,
                                .end = index->buckets + index->count * (i + 1) / count,
                                .given_up = &given_up};
        share->has_thread = i > 0 && thread_start(&share->thread, "index", THREAD_BACKGROUND,
                                                  index_share, share, &(struct error){0});
    }
    for (size_t i = 0; i < count; i++) {
        if (shares[i].has_thread)
            pthread_join(shares[i].thread, NULL);
        else
            index_share(&shares[i]);
    }
    bool done = !given_up;
    for (size_t i = 0; done && i < count; i++)
        done = insert_left_over(&shares[i]);
    return done;
}
