/*
 * POST of keys, one a line, for their rows. The answer is sent whole, so that a bad line anywhere
 * gets an error and not a short answer.
 */
#include "daemon/api/actions.h"
#include "daemon/api/columns.h"
#include "daemon/api/pace.h"
#include "daemon/api/row_format.h"

struct fetch_state {
    struct row_writer writer;
    struct asked_key key;
    struct text rest;
    uint64_t lines; /* those that are not empty */
};

static bool at_line(struct text *rest)
{
    while (rest->size && (rest->data[0] == '\n' || rest->data[0] == '\r'))
        *rest = (struct text){rest->data + 1, rest->size - 1};
    return rest->size > 0;
}

/* A first line of nothing but names of key columns. */
static bool is_header(const struct fetch_state *fetch, const struct image *image)
{
    if (fetch->lines > 1 || !fetch->writer.format->has_header)
        return false;
    for (size_t i = 0; i < asked_key_count(&fetch->key); i++)
        if (image_column(image, asked_key_text(&fetch->key, i)) >= image->key_count)
            return false;
    return true;
}

static bool check_header_order(struct call *call, const struct asked_key *header)
{
    const struct image *image = call->image;
    for (size_t i = 0; i < asked_key_count(header); i++)
        if (image_column(image, asked_key_text(header, i)) != i)
            return error_set(&call->err, ERROR_BAD_REQUEST,
                             "the header and the keys must have the key columns in this order: %s",
                             columns_listing(image, 0, image->key_count, &call->text));
    return true;
}

static bool answer_line(struct call *call, struct fetch_state *fetch)
{
    row_id row;
    if (!keys_check_count(call, ++fetch->lines))
        return false;
    if (!fetch->writer.format->read_key(call, &fetch->rest, &fetch->key) ||
        !asked_key_find(&fetch->key, call, &row))
        return error_wrap(&call->err, "key %llu", (unsigned long long)fetch->lines);
    if (fetch->key.null)
        return true;
    if (row == NO_ROW && is_header(fetch, call->image))
        return check_header_order(call, &fetch->key);

    call->keys++;
    call->misses += row == NO_ROW;
    if (row != NO_ROW || keys_have_fallback(call))
        row_writer_row(&fetch->writer, (struct written_row){row, &fetch->key});
    if (call->text.failed || call->scratch.failed)
        return error_no_memory(&call->err);
    return keys_check_answer(call);
}

static enum call_step step(struct call *call)
{
    struct fetch_state *fetch = call->state;
    if (!fetch->writer.call) {
        if (call->task.place == PLACE_LOOP && row_writer_needs_settings(call)) {
            call->task.place = PLACE_WORKER;
            return CALL_AGAIN;
        }
        fetch->rest = keys_body(call);
        if (!row_writer_begin(&fetch->writer, call))
            return CALL_FAILED;
    }

    struct pace pace = pace_of_step(call);
    for (size_t work = 0; pace_allows(pace, work, call->out); work++) {
        if (!at_line(&fetch->rest)) {
            row_writer_end(&fetch->writer);
            return call_respond(call, 200, fetch->writer.format->content_type);
        }
        if (!answer_line(call, fetch))
            return CALL_FAILED;
    }
    return CALL_AGAIN;
}

static void release(struct call *call)
{
    struct fetch_state *fetch = call->state;
    row_writer_free(&fetch->writer);
    asked_key_free(&fetch->key);
}

const struct action fetch_action = {
    .needs = NEEDS_VERSION,
    .options = TAKES_LOOKUP | TAKES(OPTION_FORMAT),
    .state_size = sizeof(struct fetch_state),
    .step = step,
    .release = release,
};
