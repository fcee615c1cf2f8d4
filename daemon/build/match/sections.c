/*
 * The keys are noted as they come. A file mostly has a key's ranges together, so runs of one group
 * are sorted by the hash of its key, rather than the rows, and then each group is flattened.
 */
#include "daemon/build/match/sections.h"

#include "daemon/build/rows/encode.h"
#include "daemon/build/rows/pairs.h"
#include "proto/image/match/candidates.h"
#include "proto/image/rows/hash.h"

/* In place of the offset of a run's next record. */
enum { END_OF_RUN = 0 };

enum { NOTED_TOMBSTONE = 1, NOTED_ALIAS = 2, NOTED_FLAG_BITS = 2 };

/* In place of where a run starts, once it has been written. */
#define RUN_DONE UINT64_MAX

void match_sections_init(struct match_sections *sections, const struct key_style *style,
                         uint64_t seed, const char *folder)
{
    struct region empty = {.folder = folder};
    *sections = (struct match_sections){
        .style = *style,
        .seed = seed,
        .keys = empty,
        .runs = empty,
        .rows = empty,
        .flattener = {empty, FIRST_GROUP, .lists_covered = style->matching.range_parts != 1,
                      .stack = empty, .order = empty, .winners = empty},
        .groups = empty,
        .index = empty,
    };
}

static bool set_bit(struct match_sections *sections, size_t bit, struct error *err)
{
    if (bit / 8 >= sections->lengths_size) {
        sections->lengths_size = bit / 8 + 1;
        if (!region_reserve(&sections->lengths, sections->lengths_size, err))
            return false;
    }
    ((uint8_t *)sections->lengths.data)[bit / 8] |= 1U << bit % 8;
    return true;
}

static bool note_length(struct match_sections *sections, struct text key, struct error *err)
{
    enum key_reach reach = sections->style.matching.reach;
    struct ip_prefix prefix;
    if (reach == REACH_IP)
        return !ip_prefix_read(key, &prefix) ||
               set_bit(sections, FIRST_LENGTH_BIT + prefix.length, err);
    if (!set_bit(sections, FIRST_LENGTH_BIT + key.size, err))
        return false;
    if (reach == REACH_PREFIX)
        return !key.size || set_bit(sections, (uint8_t)key.data[key.size - 1], err);
    return !text_starts_with(key, "*") ||
           set_bit(sections, FIRST_LENGTH_BIT + WILDCARD_LENGTH, err);
}

static bool add_pair(struct region *pairs, size_t *count, struct sort_pair pair, struct error *err)
{
    if (!region_reserve(pairs, (*count + 1) * sizeof pair, err))
        return false;
    ((struct sort_pair *)pairs->data)[(*count)++] = pair;
    return true;
}

uint64_t match_key_division(const struct key_style *style, const struct row_key *key)
{
    const struct text separator = style->separator;
    const uint32_t named = key_named_parts(style);
    if (named < 2 || style->integer)
        return 0;
    /* Only separators count, since other bytes may be spelled in several ways. One may also begin
     * or end inside the separator next to a part. */
    const size_t overlap = separator.size ? separator.size - 1 : 0;
    uint64_t division = 0;
    struct key_parts parts = key_parts_of(style, key);
    for (uint32_t position = 0; position < named; position++) {
        struct text part = key_parts_take(&parts).text;
        const char *at = part.data - (position > 0 ? overlap : 0);
        const char *end = part.data + part.size + (position + 1 < named ? overlap : 0);
        division *= 31;
        for (; end - at >= (ptrdiff_t)separator.size; at++)
            division += bytes_equal((struct text){at, separator.size}, separator);
    }
    return division;
}

/* The key apart from its range. Networks have none, and so all share one group. */
static struct text group_key(const struct match_sections *sections, struct text key)
{
    key.size = sections->style.matching.range_parts ? key.size : 0;
    return key_split_range(&sections->style, key, (struct text[2]){0});
}

/* Notes the record under one of its names. A `division` of 0 agrees with any. */
static bool note_range(struct match_sections *sections, struct text key, uint64_t head,
                       uint64_t division, struct error *err)
{
    if (!region_reserve(&sections->keys, sections->keys_size + 3 * VARINT_MAX + key.size + 2, err))
        return false;
    struct text name = group_key(sections, key);
    char *keys = sections->keys.data;
    bool goes_on = sections->run_count && bytes_equal(name, (struct text){keys + sections->run_name,
                                                                          sections->run_name_size});
    /* The region is zeros, so a byte that is skipped is END_OF_RUN. */
    size_t start = sections->keys_size + !goes_on;
    char *text = varint_put(keys + start, head);
    text = varint_put(text, division);
    text = varint_put(text, key.size);
    sections->keys_size = (size_t)(bytes_put(text, key) - keys);
    sections->run_name = (size_t)(text - keys);
    sections->run_name_size = name.size;
    return goes_on || add_pair(&sections->runs, &sections->run_count,
                               (struct sort_pair){hash_text(name, sections->seed), start}, err);
}

bool match_sections_add(struct match_sections *sections, const struct row_key *key, uint64_t offset,
                        struct error *err)
{
    const struct key_style *style = &sections->style;
    if (match_has_lengths(&style->matching) &&
        !note_length(sections, key_split_range(style, key->text, (struct text[2]){0}), err))
        return false;
    if (!match_has_intervals(&style->matching))
        return true;
    bool is_removal = key_is_removal(key);
    uint64_t head = offset << NOTED_FLAG_BITS | (is_removal ? NOTED_TOMBSTONE : 0);
    uint64_t division =
        sections->refuses_joined && !is_removal ? 1 + match_key_division(style, key) : 0;
    bool ok = note_range(sections, key->text, head, division, err);
    for (struct text notes = key->notes, name; ok && key_next_name(key, &notes, &name);)
        ok = note_range(sections, name, head | NOTED_ALIAS, 0, err);
    return ok;
}

/* A range from one IPv6 address to another leaves out the IPv4 addresses that are mapped between.
 */
static bool has_points_of(const struct span *span, unsigned width)
{
    if (point_less(span->last, span->first))
        return false;
    bool first_is_v4 = point_is_ipv4(span->first);
    bool last_is_v4 = point_is_ipv4(span->last);
    if (width == WIDTH_IPV4)
        return first_is_v4 || last_is_v4 || !point_is_readable(span->first);
    return width != WIDTH_IPV6 || !first_is_v4 || !last_is_v4;
}

static struct text run_name(const struct match_sections *sections, uint64_t start)
{
    const char *at = sections->keys.data + start;
    varint_take(&at);
    varint_take(&at);
    size_t size = varint_take(&at);
    return group_key(sections, (struct text){at, size});
}

static bool read_run(struct match_sections *sections, uint64_t start, size_t *count,
                     uint64_t *division, struct error *err)
{
    const char *at = sections->keys.data + start;
    for (uint64_t head; (head = varint_take(&at)) != END_OF_RUN;) {
        uint64_t own_division = varint_take(&at);
        if (own_division && *division && own_division != *division)
            return error_set(err, ERROR_DUPLICATE_KEY,
                             "two different keys both join to %s; set `key_separator` to something "
                             "that the key columns do not hold",
                             QUOTED(run_name(sections, start)));
        *division = own_division ?: *division;
        size_t size = varint_take(&at);
        struct ranged_row row = {.offset = head >> NOTED_FLAG_BITS,
                                 .is_alias = !!(head & NOTED_ALIAS),
                                 .is_tombstone = !!(head & NOTED_TOMBSTONE)};
        if (!intervals_split_key(&sections->style, bytes_take(&at, size), &(struct text){0},
                                 &row.span))
            continue;
        if (!region_reserve(&sections->rows, (*count + 1) * sizeof row, err))
            return false;
        ((struct ranged_row *)sections->rows.data)[(*count)++] = row;
    }
    return true;
}

/* Moves the rows that have points of this width to the front, in their order, and counts them. */
static size_t gather_rows(struct ranged_row *rows, size_t count, unsigned width)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (!has_points_of(&rows[i].span, width))
            continue;
        struct ranged_row row = rows[i];
        rows[i] = rows[kept];
        rows[kept++] = row;
    }
    return kept;
}

static bool write_group(struct match_sections *sections, struct text name, unsigned width,
                        size_t count, struct error *err)
{
    struct flattener *flattener = &sections->flattener;
    struct ranged_row *rows = (struct ranged_row *)sections->rows.data;
    struct sort_pair pair = {hash_text(name, sections->seed), flattener->size};
    count = gather_rows(rows, count, width);
    return !count || (flatten_group(flattener, name, width, rows, count, err) &&
                      add_pair(&sections->groups, &sections->group_count, pair, err));
}

/* Writes the group of the first run, whose other runs are among those with the same hash. */
static bool write_runs(struct match_sections *sections, struct sort_pair *first,
                       const struct sort_pair *end, struct error *err)
{
    struct text name = run_name(sections, first->minor);
    size_t count = 0;
    uint64_t division = 0;
    for (struct sort_pair *run = first; run < end && run->major == first->major; run++) {
        if (run->minor == RUN_DONE || !bytes_equal(run_name(sections, run->minor), name))
            continue;
        if (!read_run(sections, run->minor, &count, &division, err))
            return false;
        run->minor = RUN_DONE;
    }
    const struct match_rules *rules = &sections->style.matching;
    if (!intervals_are_of_addresses(rules))
        return write_group(sections, name, intervals_width(rules), count, err);
    /* The byte after the name has been read for the last time, so it can become part of it. */
    char *width = (char *)name.data + name.size++;
    *width = WIDTH_IPV4;
    if (!write_group(sections, name, WIDTH_IPV4, count, err))
        return false;
    *width = WIDTH_IPV6;
    return write_group(sections, name, WIDTH_IPV6, count, err);
}

static bool write_groups(struct match_sections *sections, struct error *err)
{
    enum { LOOK_AHEAD = 8 };
    struct sort_pair *runs = (struct sort_pair *)sections->runs.data;
    size_t count = sections->run_count;
    pairs_sort(runs, count);
    for (size_t i = 0; i < count; i++) {
        if (i + LOOK_AHEAD < count && runs[i + LOOK_AHEAD].minor != RUN_DONE)
            __builtin_prefetch(sections->keys.data + runs[i + LOOK_AHEAD].minor);
        if (sections->cancelled && *sections->cancelled)
            return error_set(err, ERROR_CANCELLED, "the merge was cancelled");
        if (runs[i].minor != RUN_DONE && !write_runs(sections, &runs[i], runs + count, err))
            return false;
    }
    region_free(&sections->keys);
    region_free(&sections->runs);
    region_free(&sections->rows);
    flattener_rest(&sections->flattener);
    sections->flattener.size += INTERVALS_SLACK;
    if (!region_reserve(&sections->flattener.out, sections->flattener.size, err))
        return false;
    *(uint32_t *)sections->flattener.out.data = sections->flattener.deleted_depth;
    return true;
}

static bool write_index(struct match_sections *sections, uint64_t *size, struct error *err)
{
    bool wide = index_is_wide(sections->flattener.size);
    uint64_t count = index_bucket_count(sections->group_count, wide);
    *size = count * sizeof(struct index_bucket);
    if (!region_reserve(&sections->index, *size, err))
        return false;
    struct hash_index index = {(struct index_bucket *)sections->index.data, count, sections->seed,
                               wide};
    const struct sort_pair *groups = (const struct sort_pair *)sections->groups.data;
    for (size_t i = 0; i < sections->group_count; i++)
        index_insert(&index, groups[i].major, groups[i].minor);
    return true;
}

bool match_sections_finish(struct match_sections *sections, const struct row_header *header,
                           struct listed_section list[MATCH_SECTIONS], struct error *err)
{
    const struct match_rules *rules = &sections->style.matching;
    bool has_intervals = match_has_intervals(rules);
    uint64_t index_size = 0;
    sections->flattener.row_size = intervals_row_size(header);
    if (has_intervals && !(write_groups(sections, err) && write_index(sections, &index_size, err)))
        return false;
    list[0] = (struct listed_section){
        match_has_lengths(rules),
        {LENGTHS_SECTION, FEATURE_MATCHING, {.size = sections->lengths_size}},
        sections->lengths.data};
    list[1] = (struct listed_section){
        has_intervals,
        {INTERVALS_SECTION, FEATURE_MATCHING, {.size = sections->flattener.size}},
        sections->flattener.out.data};
    list[2] =
        (struct listed_section){has_intervals,
                                {INTERVAL_INDEX_SECTION, FEATURE_MATCHING, {.size = index_size}},
                                sections->index.data};
    return true;
}

void match_sections_free(struct match_sections *sections)
{
    region_free(&sections->lengths);
    region_free(&sections->keys);
    region_free(&sections->runs);
    region_free(&sections->rows);
    flattener_rest(&sections->flattener);
    region_free(&sections->flattener.out);
    region_free(&sections->groups);
    region_free(&sections->index);
}
