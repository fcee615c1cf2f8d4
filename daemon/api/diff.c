/*
 * The changes between two versions, streamed. One walk over the later version finds what was added
 * or changed, and one over the earlier what was removed, so it needs no memory for each row.
 */
#include <stdlib.h>

#include "daemon/api/actions.h"
#include "daemon/api/comparison.h"
#include "proto/json_write.h"

/* A step that finds no change still ends, so that a client that has gone is noticed. */
enum { ROWS_IN_A_STEP = 1 << 16 };

struct diff {
    struct version *from; /* held, as is `to` */
    struct version *to;
    struct comparison comparison;
    struct row_cursor cursor;
    bool walking_earlier;
    uint64_t changes;
};

static struct version *serving_version(struct call *call)
{
    struct table_status status;
    if (!table_status(call->table, &status, &call->err))
        return NULL;
    struct version *serving = status.serving ? version_hold(status.serving) : NULL;
    table_status_release(&status);
    if (!serving)
        call_refuse_not_ready(call);
    return serving;
}

/* The one that was served before `later` last began to be. */
static struct version *version_before(struct call *call, const struct version *later)
{
    struct served_period *timeline;
    size_t count;
    if (!table_timeline(call->table, &timeline, &count, &call->err))
        return NULL;
    size_t at = 0;
    while (at < count && strcmp(timeline[at].version, later->id) != 0)
        at++;
    while (at < count && strcmp(timeline[at].version, later->id) == 0)
        at++;

    struct version *earlier = NULL;
    if (at < count)
        earlier = table_version_by_id(call->table, text_of(timeline[at].version), &call->err);
    else
        error_format(&call->err, ERROR_VERSION_GONE,
                     "no version before %s is kept to compare it with", later->id);
    free(timeline);
    return earlier;
}

static bool begin(struct call *call, struct diff *diff)
{
    const struct options *options = &call->options;
    diff->to = option_given(options, OPTION_TO)
                   ? table_version_by_id(call->table, options->values[OPTION_TO], &call->err)
                   : serving_version(call);
    if (!diff->to)
        return false;
    diff->from = option_given(options, OPTION_FROM)
                     ? table_version_by_id(call->table, options->values[OPTION_FROM], &call->err)
                     : version_before(call, diff->to);
    if (!diff->from)
        return false;
    call_add_version_header(call, diff->to);
    diff->comparison.before.image = diff->from->image;
    diff->comparison.after.image = diff->to->image;
    return comparison_begin(&diff->comparison, options, &call->err);
}

static void write_change(struct call *call, struct diff *diff, row_id before, row_id after)
{
    struct buffer *out = call->out;
    const char *change = before == NO_ROW ? "added" : after == NO_ROW ? "removed" : "changed";
    buffer_append_text(out, TEXT("{\"key\":"));
    json_write_string(out, buffer_text(&call->text));
    buffer_printf(out, ",\"change\":\"%s\",\"before\":", change);
    side_write(&diff->comparison.before, before, out);
    buffer_append_text(out, TEXT(",\"after\":"));
    side_write(&diff->comparison.after, after, out);
    buffer_append_text(out, TEXT("}\n"));
    diff->changes++;
}

/* The row of `other` that a lookup of this row's key finds. The key stays in call->text. */
static row_id counterpart(struct call *call, const struct image *image, row_id row,
                          const struct image *other)
{
    call->text.size = 0;
    image->ops->write_key(image, row, &call->text);
    struct text key = buffer_text(&call->text);
    row_id match;
    other->ops->find(other, &key, 1, &match, &call->scratch);
    return match;
}

static void compare_later_row(struct call *call, struct diff *diff, row_id after)
{
    row_id before = counterpart(call, diff->to->image, after, diff->from->image);
    if (before == NO_ROW || comparison_differs(&diff->comparison, before, after))
        write_change(call, diff, before, after);
}

static void compare_earlier_row(struct call *call, struct diff *diff, row_id before)
{
    const struct image *from = diff->from->image;
    const struct image *to = diff->to->image;
    row_id after = counterpart(call, from, before, to);
    if (after == NO_ROW) {
        write_change(call, diff, before, after);
    } else if (counterpart(call, to, after, from) != before &&
               comparison_differs(&diff->comparison, before, after)) {
        /* The first walk did not pair them: "1" finds a bare 001, but "001" does not find "1". */
        counterpart(call, from, before, to);
        write_change(call, diff, before, after);
    }
}

/* False after the last row of both walks. */
static bool compare_next_row(struct call *call, struct diff *diff)
{
    const struct image *walked = diff->walking_earlier ? diff->from->image : diff->to->image;
    row_id row = walked->ops->next(walked, &diff->cursor);
    if (row == NO_ROW) {
        diff->cursor = (struct row_cursor){0};
        diff->walking_earlier = !diff->walking_earlier;
        return diff->walking_earlier;
    }
    if (diff->walking_earlier)
        compare_earlier_row(call, diff, row);
    else
        compare_later_row(call, diff, row);
    return true;
}

static enum call_step step(struct call *call)
{
    struct diff *diff = call->state;
    if (!diff->to && !begin(call, diff))
        return CALL_FAILED;

    uint64_t limit = option_given(&call->options, OPTION_LIMIT) ? call->options.limit : UINT64_MAX;
    bool more = true;
    for (size_t rows = 0; more && rows < ROWS_IN_A_STEP && call->out->size < STREAM_SLICE; rows++) {
        more = diff->changes < limit && compare_next_row(call, diff);
        if (call->out->failed || comparison_failed(&diff->comparison))
            return call_no_memory(call);
    }
    return call_stream(call, JSON_LINES_TYPE, !more);
}

static void release(struct call *call)
{
    struct diff *diff = call->state;
    comparison_free(&diff->comparison);
    if (diff->from)
        version_release(diff->from);
    if (diff->to)
        version_release(diff->to);
}

const struct action diff_action = {
    .needs = NEEDS_ENTRY,
    .options = TAKES(OPTION_FROM) | TAKES(OPTION_TO) | TAKES(OPTION_LIMIT) | TAKES_COLUMNS,
    .place = PLACE_WORKER,
    .state_size = sizeof(struct diff),
    .step = step,
    .release = release,
};
