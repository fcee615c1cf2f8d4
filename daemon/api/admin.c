/* The routes that steer a table, and the one that tells a client what its token allows. */
#include "daemon/api/actions.h"
#include "daemon/api/json.h"

/* Far more than a pin's body needs. The limit keeps jansson from parsing megabytes. */
enum { MAX_PIN_BODY = 4096 };

static enum call_step respond_status(struct call *call)
{
    return tables_respond_status(call, call->query.table, 200);
}

static enum call_step show_token(struct call *call)
{
    const struct grant *grant = call->query.grant ?: &(struct grant){0};
    struct name_list sources =
        grant->allow_sources.count ? grant->allow_sources : call->settings->allow_sources;
    json_t *tables = grant_is_narrow(grant) ? json_of_names(grant->tables) : json_null();
    return call_respond_json(call, 200,
                             json_pack("{so sb so so}", "name", json_of_setting(grant->name),
                                       "admin", grant->admin, "tables", tables, "allow_sources",
                                       grant->admin ? json_of_names(sources) : json_null()));
}

static enum call_step drop(struct call *call)
{
    struct text name = call->path.table;
    if (!(grant_covers(call->query.grant, name) ? catalog_drop(call->catalog, name, &call->err)
                                                : catalog_refuse_unknown(name, &call->err)))
        return CALL_FAILED;
    call_audit(call, "dropped the table");
    return call_respond_json(call, 200, json_pack("{so}", "dropped", json_of_text(name)));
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
    /* Logged first, since the poll may take hours, and has its effect even if the call fails. */
    call_audit(call, "asked for a reload%s%s%s%s", request.force ? " by force" : "",
               request.version ? " of version " : "",
               request.version ? QUOTED(text_of(request.version)) : "",
               request.clean ? ", with new integer keys" : "");
    return table_reload(call->query.table, &request, &call->err) ? respond_status(call)
                                                                 : CALL_FAILED;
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
    if (pinned)
        call_audit(call, "pinned version %s", id);
    json_decref(body);
    return pinned ? respond_status(call) : CALL_FAILED;
}

static enum call_step unpin(struct call *call)
{
    if (!table_unpin(call->query.table, &call->err))
        return CALL_FAILED;
    call_audit(call, "unpinned the table");
    return respond_status(call);
}

static enum call_step erase(struct call *call)
{
    if (!table_erase_history(call->query.table, &call->err))
        return CALL_FAILED;
    call_audit(call, "erased the old versions");
    return respond_status(call);
}

const struct action token_action = {.step = show_token};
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
