/* GET of one key. */
#include "daemon/api/actions.h"
#include "daemon/api/keys.h"

static bool asked_text(struct call *call, struct text *key)
{
    *key = call->path.rest;
    if (option_given(&call->options, OPTION_KEY)) {
        if (key->size)
            return error_set(&call->err, ERROR_BAD_REQUEST,
                             "give the key in the path or as key=, not both");
        *key = call->options.values[OPTION_KEY];
    }
    if (!key->data)
        return error_set(&call->err, ERROR_BAD_REQUEST,
                         "no key is given; add /KEY or ?key=KEY, or POST an array of keys");
    return key->size <= call->limits.key || keys_refuse_size(call);
}

static enum call_step look_up(struct call *call)
{
    const struct image *image = call->image;
    struct text key;
    if (!asked_text(call, &key))
        return CALL_FAILED;

    row_id row;
    image->ops->find(image, &key, 1, &row, &call->scratch);
    if (call->scratch.failed)
        return call_no_memory(call);
    call->keys = 1;
    call->misses = row == NO_ROW;

    if (row != NO_ROW)
        image->ops->write_answer(image, row, &call->projection, call->out);
    else if (keys_have_fallback(call))
        keys_write_fallback(call, key, call->out);
    else
        return call_fail(call, ERROR_KEY_NOT_FOUND, "table %s has no key %s",
                         QUOTED(call->path.table), QUOTED(key));
    return call_respond(call, 200, JSON_TYPE);
}

const struct action lookup_action = {
    .needs = NEEDS_VERSION,
    .options = TAKES_LOOKUP | TAKES(OPTION_KEY),
    .step = look_up,
};
