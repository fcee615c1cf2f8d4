/*
 * Rewrites a draft's store with one record for each key, as `on_duplicate` says. The record stands
 * where the key first came. The dictionaries start afresh, so overwritten values leave no trace.
 * A key's other records all lie ahead of its first, so the old store's memory is given back as
 * the new one grows.
 */
#include <stdlib.h>

#include "daemon/build/rows/draft.h"

/* A multiple of every page size. */
#define RELEASE_STEP ((size_t)2 << 20)

struct fold {
    struct draft *draft;
    struct store old;
    const char *base;
    struct region dictionary;
    struct lexicon lexicon;
    struct places_walk places;
    struct value *merged; /* by slot, and without text where the row has nothing yet */
};

/* The records of one key, in file order. */
struct group {
    uint64_t first;
    const struct pair *later;
    size_t count; /* with the first */
};

static uint64_t member_offset(const struct group *group, size_t member)
{
    return member ? group->later[member - 1].minor : group->first;
}

static struct record member_at(const struct fold *fold, const struct group *group, size_t member)
{
    return record_at(fold->base + member_offset(group, member));
}

static bool entries_equal(const struct lexicon *lexicon, struct entry a, struct entry b)
{
    struct cells left = cells_of(a);
    struct cells right = cells_of(b);
    struct value x;
    struct value y;
    while (cells_next(&left, lexicon, &x))
        if (!cells_next(&right, lexicon, &y) || x.slot != y.slot || x.string != y.string ||
            !text_equal(x.text, y.text))
            return false;
    return !cells_next(&right, lexicon, &y);
}

static bool refuse_duplicate(const struct fold *fold, const struct group *group, size_t member,
                             struct error *err)
{
    const char *later = fold->base + member_offset(group, member);
    struct places_walk walk = fold->places;
    for (const char *at = fold->base + group->first; at < later; at = record_at(at).end)
        places_next(&walk);
    struct record record = record_at(later);
    const struct file_list *files = &fold->draft->files;
    return error_set(err, ERROR_DUPLICATE_KEY,
                     "%s: the key %s is also at %s, with other values; add a column to `key`, or "
                     "set `on_duplicate` to \"first\", \"last\", \"merge\" or \"collect\"",
                     PLACE_TEXT(files, walk.place), QUOTED(key_spelling(&record.key)),
                     PLACE_TEXT(files, fold->places.place));
}

static bool check_identical(const struct fold *fold, const struct group *group, struct error *err)
{
    struct entry first = member_at(fold, group, 0).entry;
    for (size_t member = 1; member < group->count; member++)
        if (!entries_equal(&fold->lexicon, first, member_at(fold, group, member).entry))
            return refuse_duplicate(fold, group, member, err);
    return true;
}

static bool add_merged_row(struct fold *fold, const struct group *group, struct error *err)
{
    struct value *values = fold->draft->values;
    size_t count = 0;
    for (size_t member = 0; member < group->count; member++) {
        struct cells cells = cells_of(member_at(fold, group, member).entry);
        for (struct value value; cells_next(&cells, &fold->lexicon, &value);) {
            if (!fold->merged[value.slot].text.data)
                values[count++] = value;
            fold->merged[value.slot] = value;
        }
    }
    for (size_t i = 0; i < count; i++) {
        values[i] = fold->merged[values[i].slot];
        fold->merged[values[i].slot].text.data = NULL;
    }
    values_sort(values, count);
    return store_add_row(&fold->draft->store, values, count, err);
}

static bool add_rows(struct fold *fold, const struct group *group, size_t kept, struct error *err)
{
    struct draft *draft = fold->draft;
    enum on_duplicate rule = draft->rules->on_duplicate;
    if (rule == DUPLICATE_MERGE)
        return add_merged_row(fold, group, err);
    size_t end = rule == DUPLICATE_COLLECT ? group->count : kept + 1;
    for (size_t member = kept; member < end; member++)
        if (!store_copy_rows(&draft->store, member_at(fold, group, member).entry, &fold->lexicon,
                             draft->values, err))
            return false;
    return true;
}

static bool merge_keys(struct fold *fold, const struct group *group, struct row_key *key,
                       struct error *err)
{
    struct key_maker *maker = &fold->draft->key_maker;
    key_merge_start(maker, key);
    for (size_t member = 0; member < group->count; member++) {
        struct row_key other = member_at(fold, group, member).key;
        key_merge(maker, &fold->draft->style, key, &other);
    }
    return !maker->notes.failed || error_no_memory(err);
}

static bool fold_group(struct fold *fold, const struct group *group, struct error *err)
{
    struct draft *draft = fold->draft;
    enum on_duplicate rule = draft->rules->on_duplicate;
    struct row_key key = member_at(fold, group, group->count - 1).key;
    if (key_is_removal(&key)) {
        draft->duplicates += group->count > 1 ? group->count - 2 : 0;
        return true;
    }
    size_t kept = rule == DUPLICATE_LAST ? group->count - 1 : 0;
    if (group->count > 1) {
        draft->duplicates += group->count - 1;
        key = member_at(fold, group, kept).key;
        if ((rule == DUPLICATE_REJECT && !check_identical(fold, group, err)) ||
            !merge_keys(fold, group, &key, err))
            return false;
    }
    return store_open_record(&draft->store, &key, err) && add_rows(fold, group, kept, err) &&
           store_close_record(&draft->store, &key, fold->places.place, err);
}

static void release_before(struct region *region, const char *position)
{
    size_t size = (size_t)(position - region->data) / RELEASE_STEP * RELEASE_STEP;
    if (!size)
        return;
    region_free(&(struct region){region->data, size});
    *region = (struct region){region->data + size, region->capacity - size};
}

static bool fold_records(struct fold *fold, const struct repeats *repeats, struct error *err)
{
    const struct pair *pairs = (const struct pair *)repeats->pairs.data;
    const uint8_t *later = (const uint8_t *)repeats->later.data;
    size_t taken = 0;
    const char *at = fold->base + FIRST_RECORD;
    for (uint64_t ordinal = 0; ordinal < fold->old.records; ordinal++, at = record_at(at).end) {
        release_before(&fold->old.memory, at);
        places_next(&fold->places);
        if (later && later[ordinal / 8] >> ordinal % 8 & 1)
            continue;
        struct group group = {(uint64_t)(at - fold->base), pairs ? pairs + taken : NULL, 1};
        for (; pairs && taken < repeats->count && pairs[taken].major == group.first; taken++)
            group.count++;
        if (!fold_group(fold, &group, err))
            return false;
    }
    return true;
}

static bool fold_store(struct draft *draft, const struct repeats *repeats, struct error *err)
{
    struct fold fold = {.draft = draft, .old = draft->store, .base = draft->store.memory.data};
    fold.places.places = &fold.old.places;
    store_init(&draft->store, fold.old.collected, draft->seed);
    region_trim(&fold.old.memory, fold.old.end);
    pairs_sort((struct pair *)repeats->pairs.data, repeats->count);

    fold.merged = calloc(draft->slots + 1, sizeof *fold.merged);
    bool done = fold.merged ? dictionary_write(&fold.old.dictionary, draft->slots, &fold.dictionary,
                                               &(size_t){0}, err)
                            : error_no_memory(err);
    if (done) {
        dictionary_free(&fold.old.dictionary);
        fold.lexicon = lexicon_at(fold.dictionary.data, draft->slots);
        done = fold_records(&fold, repeats, err);
    }
    free(fold.merged);
    region_free(&fold.dictionary);
    store_free(&fold.old);
    return done;
}

bool draft_settle(struct draft *draft, struct index *index, struct error *err)
{
    for (;;) {
        struct repeats repeats = {0};
        bool done = draft_index(draft, index, &repeats, err);
        bool settled = !repeats.count && !draft->store.removals;
        done = done && (settled || fold_store(draft, &repeats, err));
        region_free(&repeats.pairs);
        region_free(&repeats.later);
        if (!done || settled)
            return done;
    }
}
