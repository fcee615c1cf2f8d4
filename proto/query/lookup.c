/*
 * Lookups. The input of a single lookup is the key itself. That of a batch is a JSON array of keys,
 * which may nest (a basket is an inner array); the answer has the same shape.
 */
#include "proto/query/window.h"

struct batch_state {
    struct key_window window;
    row_id rows[IMAGE_WINDOW];
    size_t runs_written;
    size_t keys_written;
    struct buffer values; /* the normal spellings of the numbers that the window missed */
    struct asked_key by_column;
};

/* Tries 5 where the unquoted number 5.0 has missed, for all such keys of the window together. */
static __attribute__((noinline)) void find_by_values(struct query *query, struct batch_state *batch)
{
    const struct key_window *window = &batch->window;
    struct text values[IMAGE_WINDOW];
    for (size_t key = 0; key < window->key_count; key++) {
        bool missed_number = batch->rows[key] == NO_ROW && window_key_is_bare(window, key);
        values[key] = missed_number ? window->keys[key] : TEXT("");
    }
    size_t count = keys_normalize_numbers(values, window->key_count, &batch->values);
    query->scratch.failed |= batch->values.failed;
    if (!count || query->scratch.failed)
        return;
    row_id rows[IMAGE_WINDOW];
    image_match(query->image, values, window->points, window->key_count, rows, &query->scratch);
    for (size_t key = 0; key < window->key_count && !query->scratch.failed; key++) {
        if (values[key].size)
            batch->rows[key] = rows[key];
    }
}

/* The search for the joined keys has brought these rows into the cache. */
static __attribute__((noinline)) void find_by_parts(struct query *query, struct batch_state *batch)
{
    const struct image *image = query->image;
    const struct key_window *window = &batch->window;
    const struct text *parts = (const struct text *)window->parts.data;
    for (uint64_t left = window->ambiguous; left && !query->scratch.failed; left &= left - 1) {
        int key = __builtin_ctzll(left);
        batch->rows[key] =
            image_takes_points(image)
                ? image->ops->match_parts(image, parts, &window->points[key], &query->scratch)
                : image->ops->find_parts(image, parts, &query->scratch);
        parts += image_asked_columns(image);
    }
}

static bool find_next_window(struct query *query, struct batch_state *batch)
{
    const struct image *image = query->image;
    struct key_window *window = &batch->window;
    if (!window_fill(window, query))
        return false;
    if (window->key_count)
        query->unreadable_keys += image_match(image, window->keys, window->points,
                                              window->key_count, batch->rows, &query->scratch);
    if (window->may_normalize && keys_match_by_value(image) && !query->scratch.failed)
        find_by_values(query, batch);
    if (window->ambiguous)
        find_by_parts(query, batch);
    query->keys += window->key_count;
    batch->runs_written = batch->keys_written = 0;
    return !query->scratch.failed || error_no_memory(query->err);
}

static inline void write_answer(struct query *query, row_id row, const struct text *key)
{
    if (row != NO_ROW) {
        query->image->ops->write_answer(query->image, row, &query->projection, query->out);
        return;
    }
    query_count_miss(query, key);
    if (keys_have_default(query))
        keys_write_default(query, *key, query->out);
    else
        buffer_append_text(query->out, TEXT("null"));
}

/* Rows may be large, so this stops once the answer has `size` bytes. It then returns false and
 * leaves the rest in `run`. */
static bool write_run(struct query *query, struct batch_state *batch, struct key_run *run,
                      size_t size)
{
    struct buffer *out = query->out;
    char *room = buffer_reserve(out, PREFIX_SIZE);
    if (!room)
        return false;
    memcpy(room, run->prefix, PREFIX_SIZE);
    out->size += run->prefix_size;

    size_t key = batch->keys_written;
    size_t end = key + run->key_count;
    while (key < end) {
        write_answer(query, batch->rows[key], &batch->window.keys[key]);
        if (++key == end)
            break;
        buffer_append_byte(out, ',');
        if (out->size >= size) {
            *run = (struct key_run){.key_count = (uint32_t)(end - key)};
            break;
        }
    }
    batch->keys_written = key;
    return key == end;
}

static bool answer_by_column(struct query *query, struct batch_state *batch)
{
    struct asked_key *key = &batch->by_column;
    row_id row;
    if (!asked_key_from_json(key, query, &batch->window.key_by_column) ||
        !asked_key_find(key, query, &row))
        return false;
    struct text joined = buffer_text(&key->joined);
    query->keys += !key->null;
    if (key->null)
        buffer_append_text(query->out, TEXT("null"));
    else
        write_answer(query, row, &joined);
    return true;
}

/* True once all of the window's runs are written. */
static bool write_runs(struct query *query, struct batch_state *batch, size_t size)
{
    struct key_window *window = &batch->window;
    while (batch->runs_written < window->run_count && query->out->size < size &&
           write_run(query, batch, &window->runs[batch->runs_written], size))
        batch->runs_written++;
    return batch->runs_written == window->run_count;
}

static enum query_step step_batch(struct query *query, struct step_budget budget)
{
    struct batch_state *batch = query->state;
    struct key_window *window = &batch->window;
    for (size_t work = 0; budget_allows(budget, work, query->out);) {
        if (batch->runs_written == window->run_count && !find_next_window(query, batch))
            return QUERY_FAILED;
        bool written = write_runs(query, batch, budget.size);
        if ((written && window->has_key_by_column && !answer_by_column(query, batch)) ||
            !keys_check_answer(query))
            return QUERY_FAILED;
        if (written && !window->depth)
            return QUERY_DONE;
        work += window->key_count > window->run_count ? window->key_count : window->run_count;
    }
    return QUERY_AGAIN;
}

static void release_batch(struct query *query)
{
    struct batch_state *batch = query->state;
    buffer_free(&batch->window.parts);
    buffer_free(&batch->values);
    asked_key_free(&batch->by_column);
}

const struct query_operation batch_operation = {
    .options = TAKES_LOOKUP | TAKES(OPTION_AT) | TAKES(OPTION_COUNTED),
    .state_size = sizeof(struct batch_state),
    .step = step_batch,
    .release = release_batch,
};

static const char *miss_reason(const struct query *query)
{
    static const char *const not_a_point[] = {
        [POINT_NUMBER] = ": the point is not a number",
        [POINT_TIME] = ": the point is not a date or time like 2026-03-01T10:00:00Z",
        [POINT_IP] = ": the point is not an IP address",
    };
    const struct match_rules *rules = &query->image->matching;
    bool takes_points = image_takes_points(query->image);
    if (!query->unreadable_keys)
        return takes_points ? " at that point" : "";
    if (rules->reach == REACH_ITSELF || (takes_points && !point_is_readable(query->at)))
        return not_a_point[rules->type];
    return rules->reach == REACH_IP ? ": it is not an IP address" : ": it is not a domain name";
}

static enum query_step look_up(struct query *query, struct step_budget budget)
{
    (void)budget;
    const struct text *key = &query->input;
    if (key->size > query->limits.key) {
        keys_refuse_size(query);
        return QUERY_FAILED;
    }
    if (image_takes_points(query->image) && !keys_check_point(query))
        return QUERY_FAILED;
    row_id row;
    query->unreadable_keys = image_match(query->image, key, &query->at, 1, &row, &query->scratch);
    if (query->scratch.failed)
        return query_no_memory(query);
    query->keys = 1;
    write_answer(query, row, key);
    if (row == NO_ROW && !keys_have_default(query))
        return query_fail(query, ERROR_KEY_NOT_FOUND, "table %s has no key %s%s",
                          QUOTED(query->name), QUOTED(*key), miss_reason(query));
    return QUERY_DONE;
}

const struct query_operation lookup_operation = {.options = TAKES_LOOKUP | TAKES(OPTION_AT),
                                                 .step = look_up};
