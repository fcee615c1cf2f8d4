/* Finds the rows that answer questions, in a table whose keys match more than themselves. */
#include "proto/image/match/candidates.h"
#include "proto/image/match/intervals.h"
#include "proto/image/rows/stack.h"
#include "proto/timestamp.h"

/* The names of the groups of a table without a key. */
static const char ipv4_name[] = {WIDTH_IPV4};
static const char ipv6_name[] = {WIDTH_IPV6};

ALWAYS_INLINE void ask(struct interval_questions *questions, size_t number)
{
    questions->which[questions->count++] = (uint8_t)number;
}

/* Searches the groups of these keys, which are in their stored form. */
static void search_keys(const struct image *image, const struct text *keys,
                        const struct point *points, size_t count, row_id *rows,
                        struct buffer *scratch)
{
    bool of_addresses = intervals_are_of_addresses(&image->matching);
    struct text names[IMAGE_WINDOW];
    struct buffer joined = {0};
    struct interval_questions wide = {of_addresses ? names : keys, false, points,
                                      .width = intervals_width(&image->matching)};
    struct interval_questions narrow = {names, false, points, .width = WIDTH_IPV4};
    for (size_t i = 0; i < count; i++) {
        bool is_v4 = of_addresses && point_is_ipv4(points[i]);
        rows[i] = NO_ROW;
        if (point_is_readable(points[i]))
            ask(is_v4 ? &narrow : &wide, i);
        if (of_addresses) {
            buffer_append_text(&joined, keys[i]);
            buffer_append_byte(&joined, is_v4 ? WIDTH_IPV4 : WIDTH_IPV6);
        }
    }
    const char *at = joined.data;
    for (size_t i = 0; of_addresses && !joined.failed && i < count; i++)
        names[i] = bytes_take(&at, keys[i].size + 1);
    if (!joined.failed) {
        intervals_search(image, &narrow, rows, scratch);
        intervals_search(image, &wide, rows, scratch);
    }
    scratch->failed |= joined.failed;
    buffer_free(&joined);
}

/* The key of a row with all its bare numbers by value, such as 1/5/9 for 1.0/5/9; else empty. */
static struct text value_key(const struct image *image, row_id row)
{
    struct text key = TEXT("");
    struct text notes = record_at(row_layer(image, row)->base + row_offset(row)).key.notes;
    for (struct key_note note; note_next(&notes, &note);)
        key = note.kind == NOTE_ALIAS ? note.text : key;
    return key;
}

/* The bare numbers 1.0 and 1 are one key, and only the group of 1 has the ranges of both. */
static void prefer_value_groups(const struct image *image, const struct text *keys,
                                const struct point *points, size_t count, row_id *rows,
                                struct buffer *scratch)
{
    for (size_t i = 0; i < count; i++) {
        struct text key = rows[i] ? value_key(image, rows[i]) : TEXT("");
        struct text name = key_split_range(&row_top_layer(image)->style, key, (struct text[2]){0});
        row_id row = NO_ROW;
        if (key.size && !text_equal(name, keys[i]))
            search_keys(image, &name, &points[i], 1, &row, scratch);
        /* Of two rows with one range, that with the asked spelling wins. */
        if (row && !text_equal(rows_unpack_key(image, row, scratch), key))
            rows[i] = row;
    }
}

/* `scratch` holds the keys, so what has to be unpacked meanwhile needs other room. */
static void find_stored(const struct image *image, const struct text *keys,
                        const struct point *points, size_t count, row_id *rows,
                        struct buffer *scratch)
{
    if (!points) {
        rows_find_keys(image, keys, count, rows);
        return;
    }
    struct buffer unpacked = {0};
    search_keys(image, keys, points, count, rows, &unpacked);
    if (row_image_of(image)->has_other_names)
        prefer_value_groups(image, keys, points, count, rows, &unpacked);
    scratch->failed |= unpacked.failed;
    buffer_free(&unpacked);
}

static size_t count_unreadable(const struct point *points, size_t count)
{
    size_t unreadable = 0;
    for (size_t i = 0; i < count; i++)
        unreadable += !point_is_readable(points[i]);
    return unreadable;
}

/* In each round, every question that is still open tries its next candidate. */
static size_t match_candidates(const struct image *image, const struct text *keys,
                               const struct point *points, size_t count, row_id *rows,
                               struct buffer *scratch)
{
    const struct row_image *stack = row_image_of(image);
    struct candidate_walk walks[IMAGE_WINDOW];
    uint8_t open[IMAGE_WINDOW];
    size_t open_count = 0;
    scratch->size = 0;
    for (size_t i = 0; i < count; i++) {
        rows[i] = NO_ROW;
        if (candidates_start(&walks[i], &stack->layers[0].style, keys[i], scratch) &&
            (!points || point_is_readable(points[i])))
            open[open_count++] = (uint8_t)i;
    }
    if (!buffer_reserve(scratch, 0) || scratch->failed)
        return 0;
    for (size_t i = 0, offset = 0; i < count; offset += walks[i++].size)
        walks[i].text = scratch->data + offset;

    size_t unreadable = count - open_count;
    while (open_count) {
        struct text tried[IMAGE_WINDOW];
        struct point tried_at[IMAGE_WINDOW];
        row_id found[IMAGE_WINDOW];
        size_t trying = 0;
        for (size_t n = 0; n < open_count; n++) {
            if (points)
                tried_at[trying] = points[open[n]];
            if (candidates_next(&walks[open[n]], stack, &tried[trying]))
                open[trying++] = open[n];
        }
        find_stored(image, tried, points ? tried_at : NULL, trying, found, scratch);
        open_count = 0;
        for (size_t n = 0; n < trying; n++) {
            rows[open[n]] = found[n];
            open[open_count] = open[n];
            open_count += !found[n];
        }
    }
    return unreadable;
}

/* The question is a point, or for `key_type` ip also a network. */
static size_t match_points(const struct image *image, const struct text *keys, size_t count,
                           row_id *rows, struct buffer *scratch)
{
    const struct match_rules *rules = &image->matching;
    const bool of_addresses = intervals_are_of_addresses(rules);
    struct point points[IMAGE_WINDOW];
    struct interval_questions narrow = {&(struct text){ipv4_name, 1}, true, points,
                                        .width = WIDTH_IPV4};
    struct interval_questions wide = {&(struct text){ipv6_name, of_addresses}, true, points,
                                      .width = intervals_width(rules)};
    size_t unreadable = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t v4;
        ip_address address;
        if (LIKELY(of_addresses && ipv4_read(keys[i], &v4))) {
            points[i] = point_of_address(IPV4_FIRST | v4);
            ask(&narrow, i);
            continue;
        }
        points[i] = rules->range_parts           ? point_read(rules->type, keys[i])
                    : ip_read(keys[i], &address) ? point_of_address(address)
                                                 : POINT_LEAST;
        rows[i] = NO_ROW;
        if (point_is_readable(points[i]))
            ask(of_addresses && point_is_ipv4(points[i]) ? &narrow : &wide, i);
        else if (rules->range_parts)
            unreadable++;
        else
            unreadable += match_candidates(image, &keys[i], NULL, 1, &rows[i], scratch);
    }
    intervals_search(image, &narrow, rows, scratch);
    intervals_search(image, &wide, rows, scratch);
    return unreadable;
}

size_t rows_match(const struct image *image, const struct text *keys, const struct point *points,
                  size_t count, row_id *rows, struct buffer *scratch)
{
    const struct match_rules *rules = &image->matching;
    if (!image_takes_points(image))
        return match_has_intervals(rules)
                   ? match_points(image, keys, count, rows, scratch)
                   : match_candidates(image, keys, NULL, count, rows, scratch);
    struct point now[IMAGE_WINDOW];
    if (!points) {
        now[0] = rules->type == POINT_TIME ? point_of_time(timestamp_now()) : POINT_LEAST;
        for (size_t i = 1; i < count; i++)
            now[i] = now[0];
        points = now;
    }
    if (match_has_lengths(rules))
        return match_candidates(image, keys, points, count, rows, scratch);

    const struct key_style *style = &row_top_layer(image)->style;
    if (!style->integer && !style->ignore_case) {
        find_stored(image, keys, points, count, rows, scratch);
    } else {
        struct text names[IMAGE_WINDOW];
        key_normalise_all(style, key_append_named, keys, count, names, scratch);
        find_stored(image, names, points, count, rows, scratch);
    }
    return count_unreadable(points, count);
}

row_id rows_match_parts(const struct image *image, const struct text *parts,
                        const struct point *point, struct buffer *scratch)
{
    const struct key_style *style = &row_top_layer(image)->style;
    scratch->size = 0;
    for (uint32_t position = 0; position < key_named_parts(style); position++)
        if (!key_append_part(scratch, style, position, (struct key_part){parts[position], false}))
            return NO_ROW;
    struct text name = buffer_text(scratch);
    row_id row;
    find_stored(image, &name, point, 1, &row, scratch);
    bool by_value = row_image_of(image)->has_other_names;
    return row && rows_have_parts(image, row, parts, by_value, scratch) ? row : NO_ROW;
}
