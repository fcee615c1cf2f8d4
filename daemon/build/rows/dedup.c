/*
 * Rewrites a draft's records with one for each key, as `on_duplicate` says. That record takes the
 * position of the key's first. The dictionary is built anew, so it drops overwritten values. A
 * key's other records all follow its first, so the old records are freed as the new ones are
 * written.
 */
#include <stdlib.h>

#include "daemon/build/rows/draft.h"

/* A key's later records lie anywhere, so they are prefetched this many ahead. */
enum { LOOK_AHEAD = 16 };

struct dedup {
    struct draft *draft;
    struct old_records old;
    const char *base;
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

ALWAYS_INLINE struct record member_at(const struct dedup *dedup, const struct key_group *group,
                                      size_t member)
{
    return record_at(dedup->base + member_offset(group, member));
}

static struct payload member_payload(const struct dedup *dedup, const struct key_group *group,
                                     size_t member)
{
    return record_payload(dedup->base + member_offset(group, member));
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
    struct payload first = member_payload(dedup, group, 0);
    for (size_t member = 1; member < group->count; member++)
        if (!payloads_equal(&dedup->old.dictionary, first, member_payload(dedup, group, member)))
            return refuse_duplicate(dedup, group, member, err);
    return true;
}

/* These two put a row's values in the draft's, and return how many there are. */
static size_t take_values(const struct dedup *dedup, struct payload payload)
{
    struct cell_reader cells = cells_of(payload);
    size_t count = 0;
    while (cells_next(&cells, &dedup->old.dictionary, &dedup->draft->values[count]))
        count++;
    return count;
}

static size_t merge_values(struct dedup *dedup, const struct key_group *group)
{
    struct cell_value *values = dedup->draft->values;
    size_t count = 0;
    for (size_t member = 0; member < group->count; member++) {
        struct cell_reader cells = cells_of(member_payload(dedup, group, member));
        for (struct cell_value value; cells_next(&cells, &dedup->old.dictionary, &value);) {
            if (!dedup->merged[value.slot].text.data)
                values[count++].slot = value.slot;
            dedup->merged[value.slot] = value;
        }
    }
    for (size_t i = 0; i < count; i++) {
        values[i] = dedup->merged[values[i].slot];
        dedup->merged[values[i].slot].text.data = NULL;
    }
    values_sort(values, count);
    return count;
}

static bool append_collected(struct dedup *dedup, const struct key_group *group,
                             const struct row_key *key, struct error *err)
{
    struct draft *draft = dedup->draft;
    bool done = records_open(&draft->records, key, err);
    for (size_t member = 0; done && member < group->count; member++)
        done = records_copy_rows(&draft->records, member_payload(dedup, group, member),
                                 &dedup->old.dictionary, draft->values, err);
    return done && records_close(&draft->records, key, dedup->lines.input_line, err);
}

/* Whether the group's keys are plainly all the same, so that none has a name to add. */
static bool keys_are_alike(const struct dedup *dedup, const struct key_group *group,
                           const struct row_key *key)
{
    if (dedup->old.list.other_names)
        return false;
    for (size_t member = 0; member < group->count; member++)
        if (record_is_bare(dedup->base + member_offset(group, member)) != key->bare)
            return false;
    return true;
}

static bool merge_keys(struct dedup *dedup, const struct key_group *group, struct row_key *key,
                       struct error *err)
{
    if (keys_are_alike(dedup, group, key))
        return true;
    struct key_maker *maker = &dedup->draft->key_maker;
    key_merge_start(maker, key);
    for (size_t member = 0; member < group->count; member++) {
        struct row_key other = member_at(dedup, group, member).key;
        key_merge(maker, &dedup->draft->style, key, &other);
    }
    return !maker->notes.failed || error_no_memory(err);
}

/* What follows the key's last removal, if anything does: a row that came under another name. */
static struct key_group since_removal(const struct dedup *dedup, struct key_group group)
{
    for (size_t member = group.count - 1; dedup->old.list.removals && member > 0; member--) {
        struct row_key before = member_at(dedup, &group, member - 1).key;
        if (key_is_removal(&before))
            return (struct key_group){member_offset(&group, member), group.later + member,
                                      group.count - member};
    }
    return group;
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
    if (rule == DUPLICATE_COLLECT)
        return append_collected(dedup, group, &key, err);
    size_t count = rule == DUPLICATE_MERGE && group->count > 1
                       ? merge_values(dedup, group)
                       : take_values(dedup, member_payload(dedup, group, kept));
    return records_append(&draft->records, &key, draft->values, count, dedup->lines.input_line,
                          err);
}

static void prefetch_record(const char *at)
{
    __builtin_prefetch(at);
    __builtin_prefetch(at + CACHE_LINE / 2);
}

static bool dedup_groups(struct dedup *dedup, const struct repeats *repeats, struct error *err)
{
    const struct sort_pair *pairs = (const struct sort_pair *)repeats->pairs.data;
    struct record_list *old = &dedup->old.list;
    size_t taken = 0;
    for (uint64_t offset = FIRST_RECORD; offset < old->end;
         offset = (uint64_t)(record_at(dedup->base + offset).end - dedup->base)) {
        region_release_before(&old->memory, offset);
        line_map_next(&dedup->lines);
        if (repeats_has_later(repeats, offset))
            continue;
        struct key_group group = {offset, pairs ? pairs + taken : NULL, 1};
        for (; pairs && taken < repeats->count && pairs[taken].major == offset; taken++) {
            group.count++;
            if (taken + LOOK_AHEAD < repeats->count)
                prefetch_record(dedup->base + pairs[taken + LOOK_AHEAD].minor);
        }
        group = since_removal(dedup, group);
        if (!dedup_group(dedup, &group, err))
            return false;
    }
    return true;
}

static bool rewrite_records(struct draft *draft, const struct repeats *repeats, struct error *err)
{
    struct dedup dedup = {.draft = draft, .base = draft->records.memory.data};
    dedup.lines.lines = &dedup.old.list.lines;
    pairs_sort((struct sort_pair *)repeats->pairs.data, repeats->count);
    dedup.merged = calloc(draft->slots + 1, sizeof *dedup.merged);
    bool done = (dedup.merged || error_no_memory(err)) &&
                records_take_out(&draft->records, draft->slots, &dedup.old, err) &&
                dedup_groups(&dedup, repeats, err);
    free(dedup.merged);
    old_records_free(&dedup.old);
    return done;
}

bool draft_dedup(struct draft *draft, struct hash_index *index, struct error *err)
{
    const struct record_list *records = &draft->records;
    /* Only through other names can one round leave records that turn out to share a key. */
    for (bool may_repeat = true; may_repeat;) {
        struct repeats repeats = {.pairs.folder = draft->folder, .later.folder = draft->folder};
        may_repeat = records->other_names;
        bool done = draft_index(draft, index ?: &(struct hash_index){0}, &repeats, err);
        bool unique = !repeats.count && !records->removals;
        done = done && (unique || rewrite_records(draft, &repeats, err));
        region_free(&repeats.pairs);
        region_free(&repeats.later);
        if (!done || unique)
            return done;
    }
    return !index || draft_index(draft, index, NULL, err);
}
