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
    MOST_PARTITIONS = 4,
    FEWEST_RECORDS = 1 << 16,
    ROUND = 32,
    READ_AHEAD = 2048,
    MOST_LEFT_OVER = 256
};

struct hashed_record {
    uint64_t offset;
    uint64_t hash;
};

struct index_partition {
    const struct record_list *records;
    struct hash_index index;
    struct index_bucket *first;
    struct index_bucket *end;
    atomic_bool *given_up;
    struct hashed_record left_over[MOST_LEFT_OVER];
    size_t left_over_count;
    pthread_t thread;
    bool has_thread;
};

ALWAYS_INLINE bool is_repeat(const struct index_partition *part, struct hashed_record key)
{
    const char *base = part->records->memory.data;
    struct index_probe probe = probe_start(&part->index, key.hash);
    for (uint64_t other; (other = probe_next(&part->index, &probe));)
        if (bytes_equal(record_key(base + other), record_key(base + key.offset)))
            return true;
    return false;
}

ALWAYS_INLINE bool fits_in_range(const struct index_partition *part, uint64_t hash)
{
    struct index_bucket *bucket = index_home(&part->index, hash);
    while (bucket < part->end && !bucket_vacancies(&part->index, bucket))
        bucket++;
    return bucket < part->end;
}

ALWAYS_INLINE bool insert(struct index_partition *part, struct hashed_record key)
{
    if (UNLIKELY(is_repeat(part, key)))
        return false;
    if (LIKELY(fits_in_range(part, key.hash)))
        index_insert(&part->index, key.hash, key.offset);
    else if (part->left_over_count < MOST_LEFT_OVER)
        part->left_over[part->left_over_count++] = key;
    else
        return false;
    return true;
}

/* A record's partition is random, so a branch on it would be mispredicted: there is none here. */
ALWAYS_INLINE size_t gather(const struct index_partition *part, uint64_t *offset,
                            struct hashed_record *keys)
{
    const char *base = part->records->memory.data;
    size_t count = 0;
    while (count < ROUND && *offset < part->records->end) {
        struct record record = record_at(base + *offset);
        uint64_t hash = hash_text(record.key.text, part->index.seed);
        struct index_bucket *home = index_home(&part->index, hash);
        keys[count] = (struct hashed_record){*offset, hash};
        bool own = (size_t)(home - part->first) < (size_t)(part->end - part->first);
        __builtin_prefetch(part->first + own * (home - part->first), 1);
        __builtin_prefetch(record.end + READ_AHEAD);
        count += own;
        *offset = (uint64_t)(record.end - base);
    }
    return count;
}

static void fill_partition(void *argument)
{
    struct index_partition *part = argument;
    memset(part->first, 0, (size_t)(part->end - part->first) * sizeof(struct index_bucket));
    struct hashed_record rounds[2][ROUND];
    uint64_t offset = FIRST_RECORD;
    size_t count = gather(part, &offset, rounds[0]);
    for (unsigned now = 0; count && !*part->given_up; now ^= 1) {
        for (size_t i = 0; i < count; i++)
            index_prefetch_further(&part->index, part->records->memory.data, rounds[now][i].hash);
        size_t coming = gather(part, &offset, rounds[now ^ 1]);
        for (size_t i = 0; i < count; i++)
            if (UNLIKELY(!insert(part, rounds[now][i])))
                *part->given_up = true;
        count = coming;
    }
}

static bool insert_left_over(const struct index_partition *part)
{
    for (const struct hashed_record *key = part->left_over;
         key < part->left_over + part->left_over_count; key++) {
        if (is_repeat(part, *key))
            return false;
        index_insert(&part->index, key->hash, key->offset);
    }
    return true;
}

bool draft_index_in_parallel(const struct draft *draft, const struct hash_index *index)
{
    const struct record_list *records = &draft->records;
    size_t count = draft->cores < MOST_PARTITIONS ? draft->cores : MOST_PARTITIONS;
    if (count < 2 || records->count < FEWEST_RECORDS || records->other_names || records->removals)
        return false;

    atomic_bool given_up = false;
    struct index_partition parts[MOST_PARTITIONS];
    for (size_t i = 0; i < count; i++) {
        struct index_partition *part = &parts[i];
        *part = (struct index_partition){.records = records,
                                         .index = *index,
                                         .first = index->buckets + index->count * i / count,
                                         .end = index->buckets + index->count * (i + 1) / count,
                                         .given_up = &given_up};
        part->has_thread = i > 0 && thread_start(&part->thread, "index", THREAD_BACKGROUND,
                                                 fill_partition, part, &(struct error){0});
    }
    for (size_t i = 0; i < count; i++) {
        if (parts[i].has_thread)
            pthread_join(parts[i].thread, NULL);
        else
            fill_partition(&parts[i]);
    }
    bool done = !given_up;
    for (size_t i = 0; done && i < count; i++)
        done = insert_left_over(&parts[i]);
    return done;
}
