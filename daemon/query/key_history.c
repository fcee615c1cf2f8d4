/*
 * A key's history: its answer in each version that served, newest first. Versions that follow each
 * other with one answer are one element, under the oldest of them. The input is the key itself.
 */
#include <stdlib.h>

#include "daemon/query/comparison.h"
#include "daemon/query/query.h"
#include "proto/query/keys.h"
#include "proto/query/projection.h"
#include "proto/timestamp.h"

/* Opening a version may take as long as looking up this many keys. */
enum { WORK_OF_A_VERSION = 64 };

/* The key in the version that served in one period. */
struct key_sighting {
    const struct served_period *period;
    struct version *version; /* held, or NULL */
    row_id row;
};

struct key_history {
    struct served_period *timeline;
    size_t count;
    size_t next;
    struct key_sighting later; /* the oldest so far, which is not written yet */
    struct comparison comparison;
    bool columns_exist; /* some version has had those that are asked for */
    uint64_t written;
};

static bool begin(struct query *query)
{
    struct key_history *history = query->state;
    buffer_append_text(query->out, TEXT("{\"history\":["));
    return versions_timeline(table_versions(query->table), &history->timeline, &history->count,
                             query->err);
}

static void compare_with_later(struct query *query, struct key_history *history,
                               const struct key_sighting *earlier)
{
    comparison_begin(&history->comparison, earlier->version->image, history->later.version->image,
                     &query->options);
    history->columns_exist |= !history->comparison.unknown.data;
}

static void write_later(struct query *query, struct key_history *history)
{
    const struct key_sighting *later = &history->later;
    char moment[TIMESTAMP_SIZE];
    buffer_printf(query->out,
                  "%s{\"version\":\"%s\",\"served_from\":\"%s\",\"found\":%s,\"value\":",
                  history->written++ ? "," : "", later->period->version,
                  timestamp_format(moment, later->period->served_from),
                  later->row == NO_ROW ? "false" : "true");
    comparison_write(&history->comparison.after, later->row, query->out);
    buffer_append_byte(query->out, '}');
}

/* A version that has been dropped since the timeline was read is passed over. */
static bool visit_next_version(struct query *query, struct key_history *history)
{
    struct key_sighting earlier = {.period = &history->timeline[history->next++]};
    earlier.version =
        versions_peek(table_versions(query->table), earlier.period->version, query->err);
    if (!earlier.version)
        return query->err->code == ERROR_VERSION_GONE;
    const struct image *image = earlier.version->image;
    image->ops->find(image, &query->input, 1, &earlier.row, &query->scratch);
    if (history->later.version && !query->scratch.failed) {
        compare_with_later(query, history, &earlier);
        if (comparison_differs(&history->comparison, earlier.row, history->later.row))
            write_later(query, history);
    }
    bool intact =
        !history->later.version || image_check_intact(history->later.version->image, query->err);
    version_release_now(history->later.version);
    history->later = earlier;
    if (!intact)
        return false;
    if (query->scratch.failed || comparison_lacks_memory(&history->comparison))
        return error_no_memory(query->err);
    return keys_check_answer(query);
}

static bool finish(struct query *query, struct key_history *history)
{
    if (history->later.version) {
        compare_with_later(query, history, &history->later);
        if (!history->columns_exist)
            return projection_refuse(query->image, history->comparison.unknown,
                                     query->image->column_count, "column", query->err);
        if (history->written < option_limit(&query->options))
            write_later(query, history);
        if (!image_check_intact(history->later.version->image, query->err))
            return false;
    }
    buffer_append_text(query->out, TEXT("]}"));
    return !comparison_lacks_memory(&history->comparison) || error_no_memory(query->err);
}

static enum query_step step(struct query *query, struct step_budget budget)
{
    struct key_history *history = query->state;
    if (query->input.size > query->limits.key) {
        keys_refuse_size(query);
        return QUERY_FAILED;
    }
    for (size_t work = 0; budget_allows(budget, work, query->out); work += WORK_OF_A_VERSION) {
        if (history->next == history->count || history->written >= option_limit(&query->options))
            return finish(query, history) ? QUERY_DONE : QUERY_FAILED;
        if (!visit_next_version(query, history))
            return QUERY_FAILED;
    }
    return QUERY_AGAIN;
}

static void release(struct query *query)
{
    struct key_history *history = query->state;
    comparison_free(&history->comparison);
    version_release(history->later.version);
    free(history->timeline);
}

const struct query_operation key_history_operation = {
    .options = TAKES_COLUMNS | TAKES(OPTION_LIMIT),
    .cost = COST_MAY_BLOCK,
    .own_projection = true,
    .state_size = sizeof(struct key_history),
    .begin = begin,
    .step = step,
    .release = release,
};
