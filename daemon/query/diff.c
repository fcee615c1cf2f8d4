/*
 * The changes between two versions, whose columns may differ: a row has changed if a lookup of its
 * key answers differently. One walk over the later version finds what was added or changed, and one
 * over the earlier what was removed, so a diff needs no memory for each row.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "daemon/query/comparison.h"
#include "daemon/query/query.h"
#include "proto/json_write.h"
#include "proto/query/projection.h"

enum change_kind { CHANGE_ADDED, CHANGE_CHANGED, CHANGE_REMOVED, CHANGE_KINDS };

static const char *const change_names[CHANGE_KINDS] = {"added", "changed", "removed"};

struct diff_state {
    struct version *from; /* held, or NULL for no rows; the later version is the query's */
    struct comparison comparison;
    struct row_cursor cursor;
    bool walking_earlier;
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
    return !comparison_lacks_memory(&diff->comparison) || error_no_memory(query->err);
}

static bool key_is_wanted(struct query *query)
{
    if (!option_given(&query->options, OPTION_KEY_CONTAINS))
        return true;
    const char *key = buffer_string(&query->text);
    return key && strcasestr(key, query->options.values[OPTION_KEY_CONTAINS].data);
}

/* Counts the change of the key in query->text, and writes it if it is on the page asked for. */
static void note_change(struct query *query, struct diff_state *diff, row_id before, row_id after)
{
    struct buffer *out = query->out;
    enum change_kind kind = before == NO_ROW  ? CHANGE_ADDED
                            : after == NO_ROW ? CHANGE_REMOVED
                                              : CHANGE_CHANGED;
    if (!key_is_wanted(query))
        return;
    diff->totals[kind]++;
    if ((diff->wanted != CHANGE_KINDS && diff->wanted != kind) ||
        diff->skipped++ < option_offset(&query->options) ||
        diff->written >= option_limit(&query->options))
        return;
    buffer_append_text(out, TEXT("{\"key\":"));
    json_write_string(out, buffer_text(&query->text));
    buffer_printf(out, ",\"change\":\"%s\",\"before\":", change_names[kind]);
    comparison_write(&diff->comparison.before, before, out);
    buffer_append_text(out, TEXT(",\"after\":"));
    comparison_write(&diff->comparison.after, after, out);
    buffer_append_text(out, TEXT("}\n"));
    diff->written++;
}

/* The row of `other` that a lookup of this row's key finds. The key stays in query->text. */
static row_id counterpart(struct query *query, const struct image *image, row_id row,
                          const struct image *other)
{
    query->text.size = 0;
    image->ops->write_key(image, row, &query->text);
    struct text key = buffer_text(&query->text);
    row_id match = NO_ROW;
    if (other)
        other->ops->find(other, &key, 1, &match, &query->scratch);
    return match;
}

static void compare_later_row(struct query *query, struct diff_state *diff, row_id after)
{
    row_id before = counterpart(query, query->image, after, diff->from ? diff->from->image : NULL);
    if (comparison_differs(&diff->comparison, before, after))
        note_change(query, diff, before, after);
}

static void compare_earlier_row(struct query *query, struct diff_state *diff, row_id before)
{
    const struct image *from = diff->from->image;
    const struct image *to = query->image;
    row_id after = counterpart(query, from, before, to);
    if (after == NO_ROW) {
        note_change(query, diff, before, after);
    } else if (counterpart(query, to, after, from) != before &&
               comparison_differs(&diff->comparison, before, after)) {
        /* The first walk did not pair these rows, because matching is not symmetric: "1" finds an
         * unquoted 001, but "001" does not find "1". Put the earlier key back in query->text. */
        counterpart(query, from, before, to);
        note_change(query, diff, before, after);
    }
}

/* False after the last row of both walks. */
static bool compare_next_row(struct query *query, struct diff_state *diff)
{
    if (diff->walking_earlier && !diff->from)
        return false;
    const struct image *walked = diff->walking_earlier ? diff->from->image : query->image;
    row_id row = walked->ops->next(walked, &diff->cursor, &query->scratch);
    if (row == NO_ROW) {
        diff->cursor = (struct row_cursor){0};
        diff->walking_earlier = !diff->walking_earlier;
        return diff->walking_earlier;
    }
    if (diff->walking_earlier)
        compare_earlier_row(query, diff, row);
    else
        compare_later_row(query, diff, row);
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

static enum query_step step(struct query *query, struct step_budget budget)
{
    struct diff_state *diff = query->state;
    diff->cursor.checked = 0; /* the file may have changed while the client took its time */
    bool wants_totals = option_given(&query->options, OPTION_TOTALS);
    uint64_t enough = wants_totals ? UINT64_MAX : option_limit(&query->options);
    for (size_t work = 0; budget_allows(budget, work, query->out); work++) {
        bool done = diff->written >= enough || !compare_next_row(query, diff);
        if (diff->from && !image_check_intact(diff->from->image, query->err))
            return QUERY_FAILED;
        if (done) {
            if (wants_totals)
                write_totals(diff, query->out);
            return QUERY_DONE;
        }
        if (comparison_lacks_memory(&diff->comparison))
            return query_no_memory(query);
    }
    return QUERY_AGAIN;
}

static void release(struct query *query)
{
    struct diff_state *diff = query->state;
    comparison_free(&diff->comparison);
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
