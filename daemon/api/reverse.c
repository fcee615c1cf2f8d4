/* POST of values, for the keys that have them. */
#include "daemon/api/actions.h"
#include "daemon/api/keys.h"
#include "daemon/api/pace.h"
#include "proto/json_write.h"

struct reverse {
    struct scanner scanner;
    /* The part of the reverse index that is still to be written for the current value. */
    uint64_t position;
    uint64_t end;
};

static bool begin(struct call *call, struct reverse *reverse)
{
    if (!call->image->reversible)
        return error_set(&call->err, ERROR_BAD_REQUEST,
                         "table %s has no reverse index; give it a value column and "
                         "\"reverse\": true",
                         QUOTED(call->path.table));
    buffer_append_byte(call->out, '[');
    return keys_open_array(call, &reverse->scanner, "values");
}

static struct text indexed_text(const struct scanned *value, struct buffer *scratch)
{
    if (value->kind != SCAN_ARRAY && value->kind != SCAN_OBJECT)
        return scanned_text(value, scratch);
    buffer_clear(scratch);
    scanned_append_json(scratch, value);
    return buffer_text(scratch);
}

static bool open_value(struct call *call, struct reverse *reverse)
{
    const struct image *image = call->image;
    struct scanned value;
    if (scan_value(&reverse->scanner, &value) != SCAN_OK)
        return keys_refuse_json(call, &reverse->scanner, reverse->scanner.problem);
    if (value.text.size > call->limits.row)
        return error_set(&call->err, ERROR_TOO_LARGE, "a value is longer than limits.row");

    uint64_t count = 0;
    if (value.kind != SCAN_NULL) {
        struct text text = indexed_text(&value, &call->text);
        count = image->ops->reverse_find(image, text, &reverse->position, &call->scratch);
    }
    if (!count && keys_respell(call, &value))
        count = image->ops->reverse_find(image, buffer_text(&call->text), &reverse->position,
                                         &call->scratch);
    if (call->text.failed || call->scratch.failed)
        return error_no_memory(&call->err);
    reverse->end = reverse->position + count;
    buffer_append_string(call->out, call->keys ? ",[" : "[");
    if (!count)
        buffer_append_byte(call->out, ']');
    call->misses += !count;
    return keys_check_count(call, ++call->keys);
}

static bool write_next_key(struct call *call, struct reverse *reverse)
{
    const struct image *image = call->image;
    buffer_clear(&call->text);
    image->ops->write_key(image, image->ops->reverse_row(image, reverse->position++), &call->text);
    json_write_string(call->out, buffer_text(&call->text));
    buffer_append_byte(call->out, reverse->position < reverse->end ? ',' : ']');
    return !call->text.failed || error_no_memory(&call->err);
}

static enum call_step finish(struct call *call, struct reverse *reverse)
{
    buffer_append_byte(call->out, ']');
    return keys_check_end(call, &reverse->scanner) && keys_check_answer(call)
               ? call_respond(call, 200, JSON_TYPE)
               : CALL_FAILED;
}

static enum call_step step(struct call *call)
{
    struct reverse *reverse = call->state;
    if (!reverse->scanner.at && !begin(call, reverse))
        return CALL_FAILED;

    struct pace pace = pace_of_step(call);
    for (size_t work = 0; pace_allows(pace, work, call->out); work++) {
        if (reverse->position < reverse->end) {
            if (!write_next_key(call, reverse))
                return CALL_FAILED;
            continue;
        }
        enum scan_result result = scan_element(&reverse->scanner, !call->keys);
        if (result == SCAN_END)
            return finish(call, reverse);
        if (!(result == SCAN_OK
                  ? open_value(call, reverse)
                  : keys_refuse_json(call, &reverse->scanner, reverse->scanner.problem)))
            return CALL_FAILED;
    }
    return keys_check_answer(call) ? CALL_AGAIN : CALL_FAILED;
}

const struct action reverse_action = {
    .needs = NEEDS_VERSION,
    .options = TAKES_VERSION,
    .state_size = sizeof(struct reverse),
    .step = step,
};
