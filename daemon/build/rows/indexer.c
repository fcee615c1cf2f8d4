/* Indexes a draft's records, and finds those that repeat a key. */
#include "daemon/build/rows/directory.h"
#include "daemon/build/rows/draft.h"
#include "proto/image/rows/hash.h"

/* How many records lie between prefetching a bucket and filling it. Halfway, the bucket has
 * arrived, and a record in it that may have the same key is prefetched. */
enum { LOOK_AHEAD = 64, HALFWAY = LOOK_AHEAD / 2, READ_AHEAD = 1024 };

struct indexer {
    struct draft *draft;
    const char *base;
    struct hash_index index;
    struct repeats *repeats; /* or NULL */
};

/* The slot of an earlier record with the same key. */
struct earlier_record {
    uint64_t offset;
    struct index_bucket *bucket;
    unsigned slot;
};

enum key_match { UNRELATED, SAME_KEY, SAME_WHEN_JOINED };

static bool all_parts_agree(struct draft *draft, const struct row_key *a, const struct row_key *b,
                            bool any_by_value)
{
    struct key_parts left = key_parts_of(&draft->style, a);
    struct key_parts right = key_parts_of(&draft->style, b);
    while (left.left > draft->style.matching.range_parts) {
        struct key_part x = key_parts_take(&left);
        struct key_part y = key_parts_take(&right);
        if (!key_parts_agree(&draft->style, x, y, any_by_value || (x.bare && y.bare),
                             &draft->scratch))
            return false;
    }
    return true;
}

static enum key_match match_by_name(struct draft *draft, const struct row_key *a,
                                    const struct row_key *b, struct text name)
{
    const struct key_style *style = &draft->style;
    unsigned shared = key_roles(style, a, name) & key_roles(style, b, name);
    if (!shared)
        return UNRELATED;
    if (key_named_parts(style) < 2 || key_is_removal(a) || key_is_removal(b))
        return SAME_KEY;
    /* A name that a record gained from a duplicate may spell its numbers differently. */
    bool taken_over = shared & ROLE_EXACT && !text_equal(a->text, b->text);
    if (all_parts_agree(draft, a, b, taken_over))
        return SAME_KEY;
    return shared & ROLE_EXACT ? SAME_WHEN_JOINED : UNRELATED;
}

const char *draft_describe(const struct draft *draft, uint64_t offset, char out[LINE_TEXT_SIZE])
{
    struct line_map_walk walk = {.lines = &draft->records.lines};
    const char *base = draft->records.memory.data;
    for (const char *at = base + FIRST_RECORD; at < base + offset; at = record_at(at).end)
        line_map_next(&walk);
    return file_list_describe(&draft->files, line_map_next(&walk), out);
}

static bool refuse_same_when_joined(const struct draft *draft, uint64_t first, uint64_t second,
                                    struct error *err)
{
    struct record record = record_at(draft->records.memory.data + second);
    return error_set(err, ERROR_DUPLICATE_KEY,
                     "%s: its key and the different one at %s both join to %s; set `key_separator` "
                     "to something that the key columns do not hold",
                     RECORD_LINE(draft, second), RECORD_LINE(draft, first),
                     QUOTED(key_spelling(&record.key)));
}

/* A bare 1 is the same key as both "1" and 001. It is grouped with the later of them, which keeps
 * the file's order; the next round of deduplication then brings the two together. */
static bool search_name(struct indexer *indexer, uint64_t offset, const struct row_key *key,
                        struct text name, struct earlier_record *earlier, struct error *err)
{
    const struct hash_index *index = &indexer->index;
    struct index_probe probe = probe_start(index, hash_text(name, index->seed));
    for (uint64_t candidate; (candidate = probe_next(index, &probe));) {
        struct record other = record_at(indexer->base + candidate);
        enum key_match match = match_by_name(indexer->draft, &other.key, key, name);
        if (indexer->draft->scratch.failed)
            return error_no_memory(err);
        if (match == SAME_WHEN_JOINED)
            return refuse_same_when_joined(indexer->draft, candidate, offset, err);
        if (match == SAME_KEY && candidate > earlier->offset)
            *earlier = (struct earlier_record){candidate, probe.bucket, probe.slot};
    }
    return true;
}

static bool make_room_for_repeat(struct indexer *indexer, struct error *err)
{
    struct repeats *repeats = indexer->repeats;
    return region_reserve(&repeats->pairs, (repeats->count + 1) * sizeof(struct sort_pair), err) &&
           region_reserve(&repeats->later, indexer->draft->records.end / SMALLEST_RECORD / 8 + 1,
                          err);
}

static bool note_repeat(struct indexer *indexer, uint64_t first, uint64_t later, struct error *err)
{
    struct repeats *repeats = indexer->repeats;
    if (repeats->count == repeats->pairs.capacity / sizeof(struct sort_pair) &&
        !make_room_for_repeat(indexer, err))
        return false;
    ((struct sort_pair *)repeats->pairs.data)[repeats->count++] = (struct sort_pair){first, later};
    uint64_t bit = later / SMALLEST_RECORD;
    ((uint8_t *)repeats->later.data)[bit / 8] |= 1U << bit % 8;
    return true;
}

static __attribute__((noinline)) bool add_checking_repeats(struct indexer *indexer, uint64_t offset,
                                                           struct error *err)
{
    const struct hash_index *index = &indexer->index;
    struct row_key key = record_at(indexer->base + offset).key;
    struct earlier_record earlier = {0};
    struct text notes = key.notes;
    struct text name = key.text;
    do {
        if (indexer->repeats && !search_name(indexer, offset, &key, name, &earlier, err))
            return false;
    } while (key_next_name(&key, &notes, &name));

    if (!earlier.offset) {
        notes = key.notes;
        name = key.text;
        do
            index_insert(index, hash_text(name, index->seed), offset);
        while (key_next_name(&key, &notes, &name));
        return true;
    }
    /* A row that follows its key's removal is not a repeat: it adds the key anew. */
    struct row_key earlier_key = record_at(indexer->base + earlier.offset).key;
    bool was_removed = key_is_removal(&earlier_key);
    if (was_removed || key_is_removal(&key))
        index_set_offset(index, earlier.bucket, earlier.slot, offset);
    return was_removed || note_repeat(indexer, earlier.offset, offset, err);
}

struct pending_record {
    uint64_t offset;
    uint64_t hash;
    bool has_many_roles; /* it may have other names, or remove its key */
};

/* A fast path of add_checking_repeats, for a record that has one name and is no removal. */
static __attribute__((noinline)) bool
add_simple_record(struct indexer *indexer, const struct pending_record *pending, struct error *err)
{
    const struct hash_index *index = &indexer->index;
    struct index_probe probe = probe_start(index, pending->hash);
    for (uint64_t candidate; (candidate = probe_next(index, &probe));) {
        const char *earlier = indexer->base + candidate;
        const char *later = indexer->base + pending->offset;
        if (record_has_notes(earlier) || record_has_notes(later) ||
            indexer->draft->records.other_names)
            return add_checking_repeats(indexer, pending->offset, err);
        if (bytes_equal(record_key(earlier), record_key(later)))
            return note_repeat(indexer, candidate, pending->offset, err);
    }
    index_insert(index, pending->hash, pending->offset);
    return true;
}

ALWAYS_INLINE bool add_record(struct indexer *indexer, const struct hash_index *index,
                              const struct pending_record *pending, struct error *err)
{
    if (UNLIKELY(pending->has_many_roles))
        return add_checking_repeats(indexer, pending->offset, err);
    if (UNLIKELY(indexer->repeats && index_may_have(index, pending->hash)))
        return add_simple_record(indexer, pending, err);
    index_insert(index, pending->hash, pending->offset);
    return true;
}

static bool add_records(struct indexer *indexer, struct error *err)
{
    const struct record_list *records = &indexer->draft->records;
    const struct hash_index index = indexer->index;
    const char *base = indexer->base;
    const uint64_t count = records->count;
    const bool notes_matter = records->other_names || records->removals;
    const char *ahead = base + FIRST_RECORD;
    struct pending_record ring[LOOK_AHEAD] = {0};
    for (uint64_t step = 0; step < count + LOOK_AHEAD; step++) {
        struct pending_record *pending = &ring[step % LOOK_AHEAD];
        if (step >= LOOK_AHEAD && !add_record(indexer, &index, pending, err))
            return false;
        index_prefetch_further(&index, base, ring[(step + HALFWAY) % LOOK_AHEAD].hash);
        if (step < count) {
            struct record record = record_at(ahead);
            uint64_t hash = hash_text(record.key.text, index.seed);
            __builtin_prefetch(index_home(&index, hash), 1);
            __builtin_prefetch(ahead + READ_AHEAD);
            *pending = (struct pending_record){(uint64_t)(ahead - base), hash,
                                               notes_matter && record.key.notes.size};
            ahead = record.end;
        }
    }
    return true;
}

/*
 * For an index that may be larger than memory. In the order of their hashes the records fill the
 * buckets from front to back, and only those with equal hashes have to be read again. That keeps
 * the order among the records of one key, as long as each has only one name.
 */
static bool add_records_by_hash(struct indexer *indexer, struct error *err)
{
    const struct record_list *records = &indexer->draft->records;
    struct region room = {.folder = indexer->draft->folder};
    if (!region_reserve(&room, records->count * sizeof(struct sort_pair), err))
        return false;
    struct sort_pair *pairs = (struct sort_pair *)room.data;
    const char *at = indexer->base + FIRST_RECORD;
    for (uint64_t i = 0; i < records->count; i++, at = record_at(at).end)
        pairs[i] = (struct sort_pair){hash_text(record_key(at), indexer->index.seed),
                                      (uint64_t)(at - indexer->base)};
    pairs_sort(pairs, records->count);
    bool done = true;
    for (uint64_t i = 0; done && i < records->count; i++) {
        if (i > 0 && pairs[i].major == pairs[i - 1].major)
            done = add_checking_repeats(indexer, pairs[i].minor, err);
        else
            index_insert(&indexer->index, pairs[i].major, pairs[i].minor);
    }
    region_free(&room);
    return done;
}

bool draft_index(struct draft *draft, struct hash_index *index, struct repeats *repeats,
                 struct error *err)
{
    struct record_list *records = &draft->records;
    if (!section_check_records(records->end, err))
        return false;
    bool wide = index_is_wide(records->end);
    uint64_t count = index_bucket_count(records->count + records->other_names, wide);
    size_t start = align_up(records->end, CACHE_LINE);
    size_t end = start + count * sizeof(struct index_bucket);
    if (!region_reserve(&records->memory, end, err))
        return false;
    memset(records->memory.data + records->end, 0, start - records->end);
    *index = (struct hash_index){(struct index_bucket *)(records->memory.data + start), count,
                                 draft->seed, wide};
    if (!draft->folder && draft_index_in_parallel(draft, index))
        return true;
    memset(index->buckets, 0, end - start);
    struct indexer indexer = {draft, records->memory.data, *index, repeats};
    return draft->folder && !records->other_names ? add_records_by_hash(&indexer, err)
                                                  : add_records(&indexer, err);
}
