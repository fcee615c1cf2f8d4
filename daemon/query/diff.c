/*
 * The changes between two versions, whose columns may differ: a row has changed if a lookup of its
 * key answers differently. One walk over the later version finds what was added or changed, and one
 * over the earlier what was removed, so a diff needs no memory for each row.
 */
#include <stdlib.h>

#include "daemon/query/projection.h"
#include "daemon/query/query.h"
#include "proto/json_write.h"

struct diff_side {
    const struct image *image;
    struct projection projection;
    struct buffer projected; /* of uint32_t: the columns asked for that this version has */
    struct buffer compared;  /* of uint32_t: in step with the other side's; NO_COLUMN if absent */
    struct buffer json;
    struct cell_cursor cursor;
};

struct diff_state {
    struct version *from; /* held; the later version is the query's */
    struct diff_side before;
    struct diff_side after;
    bool by_cell; /* answers have several columns, which are matched by name */
    struct row_cursor cursor;
    bool walking_earlier;
    uint64_t changes;
};

static void compare_columns(struct diff_state *diff, uint32_t before, uint32_t after)
{
    buffer_append(&diff->before.compared, &before, sizeof(before));
    buffer_append(&diff->after.compared, &after, sizeof(after));
}

static uint32_t row_column(const struct image *image, struct text name)
{
    for (uint32_t column = image->key_count; column < image->column_count; column++) {
        if (text_equal(image->column_names[column], name))
            return column;
    }
    return NO_COLUMN;
}

static void compare_whole_rows(struct diff_state *diff)
{
    const struct image *before = diff->before.image;
    const struct image *after = diff->after.image;
    for (uint32_t column = after->key_count; column < after->column_count; column++)
        compare_columns(diff, row_column(before, after->column_names[column]), column);
    for (uint32_t column = before->key_count; column < before->column_count; column++) {
        if (row_column(after, before->column_names[column]) == NO_COLUMN)
            compare_columns(diff, column, NO_COLUMN);
    }
}

static uint32_t project_named(struct diff_side *side, struct text name, bool alone)
{
    uint32_t column = image_column(side->image, name);
    if (column != NO_COLUMN)
        projection_add(&side->projected, column);
    side->projection = (struct projection){alone ? PROJECT_COLUMN : PROJECT_COLUMNS,
                                           (const uint32_t *)side->projected.data,
                                           side->projected.size / sizeof(column)};
    return column;
}

static bool compare_named(struct diff_state *diff, struct text name, bool alone, struct error *err)
{
    const struct image *newer = diff->after.image;
    uint32_t before = project_named(&diff->before, name, alone);
    uint32_t after = project_named(&diff->after, name, alone);
    compare_columns(diff, before, after);
    return before != NO_COLUMN || after != NO_COLUMN ||
           projection_refuse(newer, name, newer->column_count, "column", err);
}

/* A column that only one version has is fine; one that neither has is ERROR_BAD_REQUEST. */
static bool choose_columns(struct diff_state *diff, const struct query_options *options,
                           struct error *err)
{
    struct diff_side *before = &diff->before;
    struct diff_side *after = &diff->after;
    if (option_given(options, OPTION_COLUMN))
        return compare_named(diff, options->values[OPTION_COLUMN], true, err);
    if (option_given(options, OPTION_COLUMNS)) {
        diff->by_cell = true;
        struct text list = options->values[OPTION_COLUMNS];
        for (struct text name; projection_next_name(after->image, &list, &name);) {
            if (!compare_named(diff, name, false, err))
                return false;
        }
        return true;
    }

    if (!projection_choose(before->image, options, &before->projected, &before->projection, err) ||
        !projection_choose(after->image, options, &after->projected, &after->projection, err))
        return false;
    diff->by_cell =
        before->projection.shape == PROJECT_ROW && after->projection.shape == PROJECT_ROW;
    if (diff->by_cell)
        compare_whole_rows(diff);
    return true;
}

/* Appends what a lookup of the row gives, or null for NO_ROW. */
static void side_write(const struct diff_side *side, row_id row, struct buffer *out)
{
    bool lacks_column = side->projection.shape == PROJECT_COLUMN && !side->projection.count;
    if (row == NO_ROW || lacks_column)
        buffer_append_text(out, TEXT("null"));
    else
        side->image->ops->write_answer(side->image, row, &side->projection, out);
}

static struct text answer_of(struct diff_side *side, row_id row)
{
    side->json.size = 0;
    side_write(side, row, &side->json);
    return buffer_text(&side->json);
}

/* An absent cell is left out of a row, but null when it is asked for by name. */
static struct text cell_of(struct diff_side *side, row_id row, size_t index)
{
    uint32_t column = ((const uint32_t *)side->compared.data)[index];
    side->json.size = 0;
    if (column != NO_COLUMN &&
        side->image->ops->write_cell(side->image, row, column, &side->cursor, &side->json))
        return buffer_text(&side->json);
    return side->projection.shape == PROJECT_ROW ? TEXT("") : TEXT("null");
}

/* Two answers may differ only in the order of their columns, which is no change. */
static bool rows_differ(struct diff_state *diff, row_id before, row_id after)
{
    if (text_equal(answer_of(&diff->before, before), answer_of(&diff->after, after)))
        return false;
    if (!diff->by_cell)
        return true;
    diff->before.cursor = diff->after.cursor = (struct cell_cursor){0};
    for (size_t i = 0; i < diff->after.compared.size / sizeof(uint32_t); i++) {
        if (!text_equal(cell_of(&diff->before, before, i), cell_of(&diff->after, after, i)))
            return true;
    }
    return false;
}

static bool diff_lacks_memory(const struct diff_state *diff)
{
    return diff->before.projected.failed || diff->before.compared.failed ||
           diff->before.json.failed || diff->after.projected.failed ||
           diff->after.compared.failed || diff->after.json.failed;
}

static void side_free(struct diff_side *side)
{
    buffer_free(&side->projected);
    buffer_free(&side->compared);
    buffer_free(&side->json);
}

/* The version served just before `later`'s latest period or, if it has had none, the latest. */
static struct version *version_before(struct query *query, const struct version *later)
{
    struct served_period *timeline;
    size_t count;
    if (!versions_timeline(table_versions(query->table), &timeline, &count, query->err))
        return NULL;
    size_t at = 0;
    while (at < count && strcmp(timeline[at].version, later->id) != 0)
        at++;
    at = at < count ? at : 0;
    while (at < count && strcmp(timeline[at].version, later->id) == 0)
        at++;

    struct version *earlier = NULL;
    if (at < count)
        earlier = table_version_by_id(query->table, text_of(timeline[at].version), query->err);
    else
        error_format(query->err, ERROR_VERSION_GONE,
                     "no version before %s is kept to compare it with", later->id);
    free(timeline);
    return earlier;
}

static bool begin(struct query *query)
{
    struct diff_state *diff = query->state;
    const struct query_options *options = &query->options;
    diff->from = option_given(options, OPTION_FROM)
                     ? table_version_by_id(query->table, options->values[OPTION_FROM], query->err)
                     : version_before(query, query->version);
    if (!diff->from) {
        /* The error is about the other version, so it must not be reported under this one. */
        version_release(query->version);
        query->version = NULL;
        return false;
    }
    diff->before.image = diff->from->image;
    diff->after.image = query->image;
    query->media_type = JSON_LINES_TYPE;
    query->streams = true;
    return choose_columns(diff, options, query->err) &&
           (!diff_lacks_memory(diff) || error_no_memory(query->err));
}

static void write_change(struct query *query, struct diff_state *diff, row_id before, row_id after)
{
    struct buffer *out = query->out;
    const char *change = before == NO_ROW ? "added" : after == NO_ROW ? "removed" : "changed";
    buffer_append_text(out, TEXT("{\"key\":"));
    json_write_string(out, buffer_text(&query->text));
    buffer_printf(out, ",\"change\":\"%s\",\"before\":", change);
    side_write(&diff->before, before, out);
    buffer_append_text(out, TEXT(",\"after\":"));
    side_write(&diff->after, after, out);
    buffer_append_text(out, TEXT("}\n"));
    diff->changes++;
}

/* The row of `other` that a lookup of this row's key finds. The key stays in query->text. */
static row_id counterpart(struct query *query, const struct image *image, row_id row,
                          const struct image *other)
{
    query->text.size = 0;
    image->ops->write_key(image, row, &query->text);
    struct text key = buffer_text(&query->text);
    row_id match;
    other->ops->find(other, &key, 1, &match, &query->scratch);
    return match;
}

static void compare_later_row(struct query *query, struct diff_state *diff, row_id after)
{
    row_id before = counterpart(query, diff->after.image, after, diff->before.image);
    if (before == NO_ROW || rows_differ(diff, before, after))
        write_change(query, diff, before, after);
}

static void compare_earlier_row(struct query *query, struct diff_state *diff, row_id before)
{
    const struct image *from = diff->before.image;
    const struct image *to = diff->after.image;
    row_id after = counterpart(query, from, before, to);
    if (after == NO_ROW) {
        write_change(query, diff, before, after);
    } else if (counterpart(query, to, after, from) != before && rows_differ(diff, before, after)) {
        /* The first walk did not pair these rows, because matching is not symmetric: "1" finds an
         * unquoted 001, but "001" does not find "1". Put the earlier key back in query->text. */
        counterpart(query, from, before, to);
        write_change(query, diff, before, after);
    }
}

/* False after the last row of both walks. */
static bool compare_next_row(struct query *query, struct diff_state *diff)
{
    const struct image *walked = diff->walking_earlier ? diff->before.image : diff->after.image;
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

static enum query_step step(struct query *query, struct step_budget budget)
{
    struct diff_state *diff = query->state;
    uint64_t limit = option_limit(&query->options);
    for (size_t work = 0; budget_allows(budget, work, query->out); work++) {
        bool done = diff->changes >= limit || !compare_next_row(query, diff);
        if (!image_check_intact(diff->before.image, query->err))
            return QUERY_FAILED;
        if (done)
            return QUERY_DONE;
        if (diff_lacks_memory(diff))
            return query_no_memory(query);
    }
    return QUERY_AGAIN;
}

static void release(struct query *query)
{
    struct diff_state *diff = query->state;
    side_free(&diff->before);
    side_free(&diff->after);
    if (diff->from)
        version_release(diff->from);
}

const struct query_operation diff_operation = {
    .options = TAKES(OPTION_FROM) | TAKES(OPTION_TO) | TAKES(OPTION_LIMIT) | TAKES_COLUMNS,
    .cost = COST_MAY_BLOCK,
    .own_projection = true,
    .state_size = sizeof(struct diff_state),
    .begin = begin,
    .step = step,
    .release = release,
};
