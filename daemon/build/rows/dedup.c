/*
 * Rewrites a draft's records with one for each key, as `on_duplicate` says. That record takes the
 * position of the key's first. The dictionary is built anew, so it drops overwritten values. A
 * key's other records all follow its first, so the old records are freed as the new ones are
 * written.
 */
#include <stdlib.h>

#include "daemon/build/rows/draft.h"

struct dedup {
    struct draft *draft;
    struct record_list old;
    const char *base;
    struct region dictionary_bytes;
    struct dictionary dictionary;
    struct line_map_walk lines;
    struct cell_value *merged; /* by slot, and without text where the row has nothing yet */
};

/* The records of one key, in file order. */
struct key_group {
    uint64_t first;
    const struct sort_pair *later;
    size_t count; /* with the first */
};

static uint64_t member_offset(const struct key_group *group, size_t member)
{
    return member ? group->later[member - 1].minor : group->first;
}

static struct record member_at(const struct dedup *dedup, const struct key_group *group,
                               size_t member)
{
    return record_at(dedup->base + member_offset(group, member));
}

static bool payloads_equal(const struct dictionary *dictionary, struct payload a, struct payload b)
{
    struct cell_reader left = cells_of(a);
    struct cell_reader right = cells_of(b);
    struct cell_value x;
    struct cell_value y;
    while (cells_next(&left, dictionary, &x))
        if (!cells_next(&right, dictionary, &y) || x.slot != y.slot || x.string != y.string ||
            !text_equal(x.text, y.text))
            return false;
    return !cells_next(&right, dictionary, &y);
}

static bool refuse_duplicate(const struct dedup *dedup, const struct key_group *group,
                             size_t member, struct error *err)
{
    const char *later = dedup->base + member_offset(group, member);
    struct line_map_walk walk = dedup->lines;
    for (const char *at = dedup->base + group->first; at < later; at = record_at(at).end)
        line_map_next(&walk);
    struct record record = record_at(later);
    const struct file_list *files = &dedup->draft->files;
    return error_set(err, ERROR_DUPLICATE_KEY,
                     "%s: the key %s is also at %s, with other values; add a column to `key`, or "
                     "set `on_duplicate` to \"first\", \"last\", \"merge\" or \"collect\"",
                     LINE_TEXT(files, walk.input_line), QUOTED(key_spelling(&record.key)),
                     LINE_TEXT(files, dedup->lines.input_line));
}

static bool check_identical(const struct dedup *dedup, const struct key_group *group,
                            struct error *err)
{
    struct payload first = member_at(dedup, group, 0).payload;
    for (size_t member = 1; member < group->count; member++)
        if (!payloads_equal(&dedup->dictionary, first, member_at(dedup, group, member).payload))
            return refuse_duplicate(dedup, group, member, err);
    return true;
}

static bool add_merged_row(struct dedup *dedup, const struct key_group *group, struct error *err)
{
    struct cell_value *values = dedup->draft->values;
    size_t count = 0;
    for (size_t member = 0; member < group->count; member++) {
        struct cell_reader cells = cells_of(member_at(dedup, group, member).payload);
        for (struct cell_value value; cells_next(&cells, &dedup->dictionary, &value);) {
            if (!dedup->merged[value.slot].text.data)
                values[count++] = value;
            dedup->merged[value.slot] = value;
        }
    }
    for (size_t i = 0; i < count; i++) {
        values[i] = dedup->merged[values[i].slot];
        dedup->merged[values[i].slot].text.data = NULL;
    }
    values_sort(values, count);
    return records_add_row(&dedup->draft->records, values, count, err);
}

static bool add_rows(struct dedup *dedup, const struct key_group *group, size_t kept,
                     struct error *err)
{
    struct draft *draft = dedup->draft;
    enum on_duplicate rule = draft->rules->on_duplicate;
    if (rule == DUPLICATE_MERGE)
        return add_merged_row(dedup, group, err);
    size_t end = rule == DUPLICATE_COLLECT ? group->count : kept + 1;
    for (size_t member = kept; member < end; member++)
        if (!records_copy_rows(&draft->records, member_at(dedup, group, member).payload,
                               &dedup->dictionary, draft->values, err))
            return false;
    return true;
}

static bool merge_keys(struct dedup *dedup, const struct key_group *group, struct row_key *key,
                       struct error *err)
{
    struct key_maker *maker = &dedup->draft->key_maker;
    key_merge_start(maker, key);
    for (size_t member = 0; member < group->count; member++) {
        struct row_key other = member_at(dedup, group, member).key;
        key_merge(maker, &dedup->draft->style, key, &other);
    }
    return !maker->notes.failed || error_no_memory(err);
}

static bool dedup_group(struct dedup *dedup, const struct key_group *group, struct error *err)
{
    struct draft *draft = dedup->draft;
    enum on_duplicate rule = draft->rules->on_duplicate;
    struct row_key key = member_at(dedup, group, group->count - 1).key;
    if (key_is_removal(&key)) {
        draft->duplicates += group->count > 1 ? group->count - 2 : 0;
        return true;
    }
    size_t kept = rule == DUPLICATE_LAST ? group->count - 1 : 0;
    if (group->count > 1) {
        draft->duplicates += group->count - 1;
        key = member_at(dedup, group, kept).key;
        if ((rule == DUPLICATE_REJECT && !check_identical(dedup, group, err)) ||
            !merge_keys(dedup, group, &key, err))
            return false;
    }
    return records_open(&draft->records, &key, err) && add_rows(dedup, group, kept, err) &&
           records_close(&draft->records, &key, dedup->lines.input_line, err);
}

static bool dedup_groups(struct dedup *dedup, const struct repeats *repeats, struct error *err)
{
    const struct sort_pair *pairs = (const struct sort_pair *)repeats->pairs.data;
    const uint8_t *later = (const uint8_t *)repeats->later.data;
    size_t taken = 0;
    const char *at = dedup->base + FIRST_RECORD;
    for (uint64_t ordinal = 0; ordinal < dedup->old.count; ordinal++, at = record_at(at).end) {
        region_release_before(&dedup->old.memory, (size_t)(at - dedup->base));
        line_map_next(&dedup->lines);
        if (later && later[ordinal / 8] >> ordinal % 8 & 1)
            continue;
        struct key_group group = {(uint64_t)(at - dedup->base), pairs ? pairs + taken : NULL, 1};
        for (; pairs && taken < repeats->count && pairs[taken].major == group.first; taken++)
            group.count++;
        if (!dedup_group(dedup, &group, err))
            return false;
    }
    return true;
}

static bool rewrite_records(struct draft *draft, const struct repeats *repeats, struct error *err)
{
    struct dedup dedup = {
        .draft = draft, .old = draft->records, .base = draft->records.memory.data};
    dedup.lines.lines = &dedup.old.lines;
    records_init(&draft->records, dedup.old.collected, draft->seed);
    region_trim(&dedup.old.memory, dedup.old.end);
    pairs_sort((struct sort_pair *)repeats->pairs.data, repeats->count);

    dedup.merged = calloc(draft->slots + 1, sizeof *dedup.merged);
    bool done = dedup.merged ? dictionary_write(&dedup.old.dictionary, draft->slots,
                                                &dedup.dictionary_bytes, &(size_t){0}, err)
                             : error_no_memory(err);
    if (done) {
        dictionary_free(&dedup.old.dictionary);
        dedup.dictionary = dictionary_at(dedup.dictionary_bytes.data, draft->slots);
        done = dedup_groups(&dedup, repeats, err);
    }
    free(dedup.merged);
    region_free(&dedup.dictionary_bytes);
    records_free(&dedup.old);
    return done;
}

bool draft_dedup(struct draft *draft, struct hash_index *index, struct error *err)
{
    for (;;) {
        struct repeats repeats = {0};
        bool done = draft_index(draft, index, &repeats, err);
        bool unique = !repeats.count && !draft->records.removals;
        done = done && (unique || rewrite_records(draft, &repeats, err));
        region_free(&repeats.pairs);
        region_free(&repeats.later);
        if (!done || unique)
            return done;
    }
}
