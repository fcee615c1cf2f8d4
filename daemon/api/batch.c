/* POST of an array of keys: for each window of them, one call to find, then their answers. */
#include "daemon/api/actions.h"
#include "daemon/api/pace.h"
#include "daemon/api/window.h"
#include "proto/number.h"

struct batch {
    struct window window;
    row_id rows[IMAGE_WINDOW];
    size_t runs_written;
    size_t keys_written;
    struct buffer values; /* of the bare numbers that the window missed */
    struct asked_key by_column;
};

/* Looks for 5 where a bare 5.0 has missed, for all such keys of the window together. */
static __attribute__((noinline)) void find_by_values(struct call *call, struct batch *batch)
{
    const struct window *window = &batch->window;
    struct text values[IMAGE_WINDOW];
    size_t places[IMAGE_WINDOW];
    size_t count = 0;
    buffer_clear(&batch->values);
    for (size_t key = 0; key < window->key_count; key++) {
        size_t start = batch->values.size;
        if (batch->rows[key] == NO_ROW && window_key_is_bare(window, key) &&
            number_append_respelled(&batch->values, window->keys[key])) {
            values[count].size = batch->values.size - start;
            places[count++] = key;
        }
    }
    call->scratch.failed |= batch->values.failed;
    if (!count)
        return;

    const char *at = batch->values.data;
    for (size_t i = 0; i < count; at += values[i++].size)
        values[i].data = at;
    row_id rows[IMAGE_WINDOW];
    call->image->ops->find(call->image, values, count, rows, &call->scratch);
    for (size_t i = 0; i < count && !call->scratch.failed; i++)
        batch->rows[places[i]] = rows[i];
}

static bool find_next_window(struct call *call, struct batch *batch)
{
    const struct image *image = call->image;
    struct window *window = &batch->window;
    if (!window_fill(window, call))
        return false;
    if (window->key_count)
        image->ops->find(image, window->keys, window->key_count, batch->rows, &call->scratch);
    if (window->may_respell && !call->scratch.failed)
        find_by_values(call, batch);
    call->keys += window->key_count;
    batch->runs_written = batch->keys_written = 0;
    return !call->scratch.failed || error_no_memory(&call->err);
}

static inline void write_answer(struct call *call, row_id row, const struct text *key)
{
    if (row != NO_ROW) {
        call->image->ops->write_answer(call->image, row, &call->projection, call->out);
        return;
    }
    call->misses++;
    if (keys_have_fallback(call))
        keys_write_fallback(call, *key, call->out);
    else
        buffer_append_text(call->out, TEXT("null"));
}

/* A row may be large, so it stops once the answer has `size` bytes. Then `run` is what is left. */
static bool write_run(struct call *call, struct batch *batch, struct run *run, size_t size)
{
    struct buffer *out = call->out;
    char *room = buffer_reserve(out, LEAD_SIZE);
    if (!room)
        return false;
    memcpy(room, run->lead, LEAD_SIZE);
    out->size += run->lead_size;

    size_t key = batch->keys_written;
    size_t end = key + run->key_count;
    while (key < end) {
        write_answer(call, batch->rows[key], &batch->window.keys[key]);
        if (++key == end)
            break;
        buffer_append_byte(out, ',');
        if (out->size >= size) {
            *run = (struct run){.key_count = (uint32_t)(end - key)};
            break;
        }
    }
    batch->keys_written = key;
    return key == end;
}

static bool answer_by_column(struct call *call, struct batch *batch)
{
    struct asked_key *key = &batch->by_column;
    row_id row;
    if (!asked_key_from_json(key, call, &batch->window.key_by_column) ||
        !asked_key_find(key, call, &row))
        return false;
    struct text joined = buffer_text(&key->joined);
    call->keys += !key->null;
    if (key->null)
        buffer_append_text(call->out, TEXT("null"));
    else
        write_answer(call, row, &joined);
    return true;
}

/* True once all of the window's runs are written. */
static bool write_runs(struct call *call, struct batch *batch, size_t size)
{
    struct window *window = &batch->window;
    while (batch->runs_written < window->run_count && call->out->size < size &&
           write_run(call, batch, &window->runs[batch->runs_written], size))
        batch->runs_written++;
    return batch->runs_written == window->run_count;
}

static enum call_step step(struct call *call)
{
    struct batch *batch = call->state;
    struct window *window = &batch->window;
    struct pace pace = pace_of_step(call);
    for (size_t work = 0; pace_allows(pace, work, call->out);) {
        if (batch->runs_written == window->run_count && !find_next_window(call, batch))
            return CALL_FAILED;
        bool written = write_runs(call, batch, pace.size);
        if ((written && window->has_key_by_column && !answer_by_column(call, batch)) ||
            !keys_check_answer(call))
            return CALL_FAILED;
        if (written && !window->depth)
            return call_respond(call, 200, JSON_TYPE);
        work += window->key_count > window->run_count ? window->key_count : window->run_count;
    }
    return CALL_AGAIN;
}

static void release(struct call *call)
{
    struct batch *batch = call->state;
    buffer_free(&batch->values);
    asked_key_free(&batch->by_column);
}

const struct action batch_action = {
    .needs = NEEDS_VERSION,
    .options = TAKES_LOOKUP,
    .state_size = sizeof(struct batch),
    .step = step,
    .release = release,
};
