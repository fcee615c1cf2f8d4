/*
 * The changes between two versions, whose columns may differ: a row has changed if a lookup of its
 * key answers differently. One walk over the later version finds what was added or changed, and one
 * over the earlier what was removed. Where the versions have most layers in common, the walks visit
 * only the keys of the other layers.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "daemon/base/memory.h"
#include "daemon/query/comparison.h"
#include "daemon/query/query.h"
#include "proto/bytes.h"
#include "proto/image/rows/differences.h"
#include "proto/json_write.h"
#include "proto/query/projection.h"

enum change_kind { CHANGE_ADDED, CHANGE_CHANGED, CHANGE_REMOVED, CHANGE_KINDS };

static const char *const change_names[CHANGE_KINDS] = {"added", "changed", "removed"};

/* Marking a key costs several times as much as walking past it, and is done in one step. */
enum { ROWS_FOR_A_MARK = 4, MOST_MARKS = 1 << 21 };

/* Where a walk stands: among all rows, or among the marks. */
struct diff_position {
    struct row_cursor cursor;
    size_t mark;
};

/* The next rows of a walk, with those that their keys find in the other version. */
struct diff_window {
    size_t count;
    row_id rows[IMAGE_WINDOW];
    row_id counterparts[IMAGE_WINDOW];
    struct text keys[IMAGE_WINDOW];
    struct diff_position after[IMAGE_WINDOW];
};

struct diff_state {
    struct version *from; /* held, or NULL for no rows; the later version is the query's */
    struct comparison comparison;
    bool walking_earlier;
    struct diff_position position;
    struct buffer keys; /* of the window */
    uint64_t paired;    /* earlier rows whose key, as it is spelled, the first walk has met */

    struct diverged_image diverged[2];
    struct region marks; /* empty: the walks visit every row */
    size_t mark_count;

    enum change_kind wanted; /* CHANGE_KINDS: any */
    uint64_t totals[CHANGE_KINDS];
    uint64_t skipped; /* for `offset` */
    uint64_t written;
};

/* The version served just before `later`'s latest period or, if it has had none, the latest. If
 * none has ever served, `*earlier` stays NULL. */
static bool find_version_before(struct query *query, const struct version *later,
                                struct version **earlier)
{
    struct served_period *timeline;
    size_t count;
    if (!versions_timeline(table_versions(query->table), &timeline, &count, query->err))
        return false;
    size_t at = 0;
    while (at < count && strcmp(timeline[at].version, later->id) != 0)
        at++;
    at = at < count ? at : 0;
    while (at < count && strcmp(timeline[at].version, later->id) == 0)
        at++;

    if (at < count)
        *earlier = table_version_by_id(query->table, text_of(timeline[at].version), query->err);
    else if (count)
        error_format(query->err, ERROR_VERSION_GONE,
                     "no version before %s is kept to compare it with", later->id);
    free(timeline);
    return *earlier || !count;
}

static bool choose_kind(struct diff_state *diff, const struct query_options *options,
                        struct error *err)
{
    diff->wanted = CHANGE_KINDS;
    if (!option_given(options, OPTION_CHANGE))
        return true;
    for (diff->wanted = 0; diff->wanted < CHANGE_KINDS; diff->wanted++)
        if (text_is(options->values[OPTION_CHANGE], change_names[diff->wanted]))
            return true;
    return error_set(err, ERROR_BAD_REQUEST, "change is %s, not added, changed or removed",
                     QUOTED(options->values[OPTION_CHANGE]));
}

static const struct image *walked_image(const struct query *query, const struct diff_state *diff)
{
    return diff->walking_earlier && diff->from ? diff->from->image : query->image;
}

static void begin_walk(struct query *query, struct diff_state *diff)
{
    diff->position = (struct diff_position){0};
    if (diff->marks.data)
        diff->mark_count = rows_mark_differences(diff->diverged, walked_image(query, diff),
                                                 (uint64_t *)diff->marks.data, &query->scratch);
}

/* Without the memory for marks, a diff only takes longer. */
static void reserve_marks(struct query *query, struct diff_state *diff)
{
    uint64_t records;
    struct error ignored;
    diff->diverged[0].image = diff->from->image;
    diff->diverged[1].image = query->image;
    if (rows_diverge(diff->diverged, &records) && records <= MOST_MARKS &&
        records <= query->image->rows / ROWS_FOR_A_MARK)
        region_reserve(&diff->marks, (records + 1) * sizeof(uint64_t), &ignored);
}

static bool begin(struct query *query)
{
    struct diff_state *diff = query->state;
    const struct query_options *options = &query->options;
    if (!choose_kind(diff, options, query->err))
        return false;
    if (option_given(options, OPTION_FROM)
            ? !(diff->from =
                    table_version_by_id(query->table, options->values[OPTION_FROM], query->err))
            : !find_version_before(query, query->version, &diff->from)) {
        /* The error is about the other version, so it must not be reported under this one. */
        version_release(query->version);
        query->version = NULL;
        return false;
    }
    query->media_type = JSON_LINES_TYPE;
    query->streams = true;
    comparison_begin(&diff->comparison, diff->from ? diff->from->image : query->image, query->image,
                     options);
    if (diff->comparison.unknown.data)
        return projection_refuse(query->image, diff->comparison.unknown, query->image->column_count,
                                 "column", query->err);
    if (diff->from)
        reserve_marks(query, diff);
    begin_walk(query, diff);
    return !comparison_lacks_memory(&diff->comparison) || error_no_memory(query->err);
}

static bool key_is_wanted(struct query *query, struct text key)
{
    if (!option_given(&query->options, OPTION_KEY_CONTAINS))
        return true;
    query->text.size = 0;
    buffer_append_text(&query->text, key);
    const char *string = buffer_string(&query->text);
    return string && strcasestr(string, query->options.values[OPTION_KEY_CONTAINS].data);
}

/* Counts a change, and writes it if it is on the page asked for. */
static void note_change(struct query *query, struct diff_state *diff, struct text key,
                        row_id before, row_id after)
{
    struct buffer *out = query->out;
    enum change_kind kind = before == NO_ROW  ? CHANGE_ADDED
                            : after == NO_ROW ? CHANGE_REMOVED
                                              : CHANGE_CHANGED;
    if (!key_is_wanted(query, key))
        return;
    diff->totals[kind]++;
    if ((diff->wanted != CHANGE_KINDS && diff->wanted != kind) ||
        diff->skipped++ < option_offset(&query->options) ||
        diff->written >= option_limit(&query->options))
        return;
    buffer_append_text(out, TEXT("{\"key\":"));
    json_write_string(out, key);
    buffer_append_text(out, TEXT(",\"change\":\""));
    buffer_append_string(out, change_names[kind]);
    buffer_append_text(out, TEXT("\",\"before\":"));
    comparison_write(&diff->comparison.before, before, out);
    buffer_append_text(out, TEXT(",\"after\":"));
    comparison_write(&diff->comparison.after, after, out);
    buffer_append_text(out, TEXT("}\n"));
    diff->written++;
}

/* It lasts until `query->text` is used again. */
static struct text key_of(struct query *query, const struct image *image, row_id row)
{
    query->text.size = 0;
    image->ops->write_key(image, row, &query->text);
    return buffer_text(&query->text);
}

static void compare_later_row(struct query *query, struct diff_state *diff, struct text key,
                              row_id before, row_id after)
{
    diff->paired += before != NO_ROW && text_equal(key_of(query, diff->from->image, before), key);
    if (comparison_differs(&diff->comparison, before, after))
        note_change(query, diff, key, before, after);
}

/* The first walk may not have paired two rows, because matching is not symmetric: "1" finds an
 * unquoted 001, but "001" does not find "1". */
static bool were_paired(struct query *query, const struct diff_state *diff, struct text key,
                        row_id before, row_id after)
{
    const struct image *from = diff->from->image;
    struct text later_key = key_of(query, query->image, after);
    row_id found = before;
    if (!text_equal(later_key, key))
        from->ops->find(from, &later_key, 1, &found, &query->scratch);
    return found == before;
}

static void compare_earlier_row(struct query *query, struct diff_state *diff, struct text key,
                                row_id before, row_id after)
{
    if (after == NO_ROW || (!were_paired(query, diff, key, before, after) &&
                            comparison_differs(&diff->comparison, before, after)))
        note_change(query, diff, key, before, after);
}

static row_id next_row(struct query *query, const struct diff_state *diff,
                       struct diff_position *position)
{
    const struct image *image = walked_image(query, diff);
    if (!diff->marks.data)
        return image->ops->next(image, &position->cursor, &query->scratch);
    const uint64_t *marks = (const uint64_t *)diff->marks.data;
    row_id row = NO_ROW;
    while (row == NO_ROW && position->mark < diff->mark_count)
        row = rows_at_mark(image, marks[position->mark++], &query->scratch);
    return row;
}

/* False without memory. The window is empty at the end of a walk. */
static bool fill_window(struct query *query, struct diff_state *diff, struct diff_window *window)
{
    const struct image *image = walked_image(query, diff);
    const struct image *other = diff->walking_earlier ? query->image
                                : diff->from          ? diff->from->image
                                                      : NULL;
    struct diff_position position = diff->position;
    size_t count = 0;
    diff->keys.size = 0;
    for (; count < IMAGE_WINDOW && (window->rows[count] = next_row(query, diff, &position));
         count++) {
        size_t start = diff->keys.size;
        image->ops->write_key(image, window->rows[count], &diff->keys);
        window->keys[count].size = diff->keys.size - start;
        window->counterparts[count] = NO_ROW;
        window->after[count] = position;
    }
    const char *at = buffer_text(&diff->keys).data;
    for (size_t i = 0; i < count; i++)
        window->keys[i] = bytes_take(&at, window->keys[i].size);
    if (other && count)
        other->ops->find(other, window->keys, count, window->counterparts, &query->scratch);
    window->count = count;
    return !diff->keys.failed && !query->scratch.failed;
}

/* False if no walk is left. If the first has met every earlier key, none was removed. */
static bool turn_to_earlier(struct query *query, struct diff_state *diff)
{
    if (diff->walking_earlier || !diff->from || diff->paired == diff->from->image->rows)
        return false;
    diff->walking_earlier = true;
    begin_walk(query, diff);
    return true;
}

static void write_totals(const struct diff_state *diff, struct buffer *out)
{
    buffer_append_text(out, TEXT("{\"totals\":"));
    for (enum change_kind kind = 0; kind < CHANGE_KINDS; kind++)
        buffer_printf(out, "%c\"%s\":%" PRIu64, kind ? ',' : '{', change_names[kind],
                      diff->totals[kind]);
    buffer_append_text(out, TEXT("}}\n"));
}

static bool has_enough(const struct query *query, const struct diff_state *diff)
{
    return !option_given(&query->options, OPTION_TOTALS) &&
           diff->written >= option_limit(&query->options);
}

static enum query_step walk(struct query *query, struct diff_state *diff, struct step_budget budget)
{
    struct diff_window window;
    size_t at = window.count = 0;
    for (size_t work = 0; budget_allows(budget, work, query->out); work++) {
        if (has_enough(query, diff))
            return QUERY_DONE;
        if (at == window.count) {
            at = 0;
            if (!fill_window(query, diff, &window))
                return query_no_memory(query);
        }
        if (!window.count) {
            if (!turn_to_earlier(query, diff))
                return QUERY_DONE;
            continue;
        }
        if (diff->walking_earlier)
            compare_earlier_row(query, diff, window.keys[at], window.rows[at],
                                window.counterparts[at]);
        else
            compare_later_row(query, diff, window.keys[at], window.counterparts[at],
                              window.rows[at]);
        diff->position = window.after[at++];
    }
    return QUERY_AGAIN;
}

static enum query_step step(struct query *query, struct step_budget budget)
{
    struct diff_state *diff = query->state;
    diff->position.cursor.checked =
        0; /* the file may have changed while the client took its time */
    enum query_step result = walk(query, diff, budget);
    if (diff->from && !image_check_intact(diff->from->image, query->err))
        return QUERY_FAILED;
    if (comparison_lacks_memory(&diff->comparison))
        return query_no_memory(query);
    if (result == QUERY_DONE && option_given(&query->options, OPTION_TOTALS))
        write_totals(diff, query->out);
    return result;
}

static void release(struct query *query)
{
    struct diff_state *diff = query->state;
    comparison_free(&diff->comparison);
    buffer_free(&diff->keys);
    region_free(&diff->marks);
    if (diff->from)
        version_release(diff->from);
}

const struct query_operation diff_operation = {
    .options = TAKES(OPTION_FROM) | TAKES(OPTION_TO) | TAKES_COLUMNS | TAKES(OPTION_WHOLE_ROWS) |
               TAKES(OPTION_KEY_CONTAINS) | TAKES(OPTION_CHANGE) | TAKES(OPTION_OFFSET) |
               TAKES(OPTION_LIMIT) | TAKES(OPTION_TOTALS),
    .cost = COST_MAY_BLOCK,
    .own_projection = true,
    .state_size = sizeof(struct diff_state),
    .begin = begin,
    .step = step,
    .release = release,
};
