/* The routes that change something. Each answers with the table's status afterwards. */
#include "daemon/api/actions.h"
#include "daemon/api/json.h"

/* Far more than a pin's body needs. The limit keeps jansson from parsing megabytes. */
enum { MAX_PIN_BODY = 4096 };

static enum call_step respond_if(struct call *call, bool done)
{
    return done ? tables_respond_status(call, call->query.table, 200) : CALL_FAILED;
}

static enum call_step define(struct call *call)
{
    struct text asked = call->path.table;
    if (memchr(asked.data, '\0', asked.size))
        return call_fail(call, ERROR_BAD_REQUEST, "a table's name holds no control character");
    buffer_append_text(&call->query.text, asked);
    const char *name = buffer_string(&call->query.text);
    if (!name)
        return call_no_memory(call);

    bool created = false;
    struct table *table =
        catalog_define(call->catalog, name, query_input(&call->query), &created, &call->err);
    if (!table)
        return CALL_FAILED;
    enum call_step step = tables_respond_status(call, table, created ? 201 : 200);
    table_release(table);
    return step;
}

static enum call_step drop(struct call *call)
{
    if (!catalog_drop(call->catalog, call->path.table, &call->err))
        return CALL_FAILED;
    return call_respond_json(call, 200,
                             json_pack("{so}", "dropped", json_of_text(call->path.table)));
}

static enum call_step reload(struct call *call)
{
    const struct query_options *options = &call->query.options;
    struct reload_request request = {
        .force = option_given(options, OPTION_FORCE),
        .clean = option_given(options, OPTION_CLEAN),
    };
    if (option_given(options, OPTION_VERSION)) {
        if (!request.force)
            return call_fail(call, ERROR_BAD_REQUEST,
                             "version names the version that force=true accepts; give both");
        request.version = options->values[OPTION_VERSION].data;
    }
    return respond_if(call, table_reload(call->query.table, &request, &call->err));
}

static enum call_step pin(struct call *call)
{
    struct text text = query_input(&call->query);
    json_t *body = text.size <= MAX_PIN_BODY
                       ? json_loadb(text.data, text.size, JSON_REJECT_DUPLICATES, NULL)
                       : NULL;
    const char *id = NULL;
    bool pinned = json_unpack(body, "{ss!}", "version", &id) == 0
                      ? table_pin(call->query.table, text_of(id), &call->err)
                      : error_set(&call->err, ERROR_BAD_REQUEST,
                                  "the body must be {\"version\": \"ID\"}, with an id from the "
                                  "table's versions");
    json_decref(body);
    return respond_if(call, pinned);
}

static enum call_step unpin(struct call *call)
{
    return respond_if(call, table_unpin(call->query.table, &call->err));
}

static enum call_step erase(struct call *call)
{
    return respond_if(call, table_erase_history(call->query.table, &call->err));
}

const struct action define_action = {.place = PLACE_WORKER, .step = define};
const struct action drop_action = {.place = PLACE_WORKER, .step = drop};
const struct action pin_action = {.needs_table = true, .place = PLACE_WORKER, .step = pin};
const struct action unpin_action = {.needs_table = true, .place = PLACE_WORKER, .step = unpin};
const struct action erase_action = {.needs_table = true, .place = PLACE_WORKER, .step = erase};
const struct action reload_action = {
    .needs_table = true,
    .options = TAKES(OPTION_FORCE) | TAKES(OPTION_VERSION) | TAKES(OPTION_CLEAN),
    .place = PLACE_WORKER,
    .step = reload,
};
