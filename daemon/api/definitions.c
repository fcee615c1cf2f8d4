/* The routes that take or give a table's settings. */
#include <stdio.h>
#include <stdlib.h>

#include "daemon/api/actions.h"
#include "daemon/api/json.h"
#include "daemon/api/reach.h"
#include "daemon/api/shown_source.h"
#include "daemon/catalog/trial.h"
#include "daemon/inspect/inspection.h"
#include "daemon/settings/document.h"

/* The settings, if they are right and this token may use them. */
static struct table_settings *read_settings(struct call *call, const char *name, struct text json)
{
    struct table_settings *table =
        table_settings_from_request(call->settings, name, json, &call->err);
    if (!table || reach_check(call, table->source.url))
        return table;
    table_settings_release(table);
    return NULL;
}

static enum call_step show_definition(struct call *call)
{
    struct buffer *stored = &call->query.text;
    if (!catalog_definition(call->catalog, call->path.table, stored, &call->err))
        return CALL_FAILED;
    shown_source_hide(call->out, buffer_text(stored));
    call_add_etag(call, call->path.table, buffer_text(stored));
    return call_respond(call, 200, JSON_TYPE);
}

/* Under If-Match, the request is to replace just the definition that is stored now. */
static bool prepare_edit(struct call *call, struct definition_request *request,
                         struct buffer *stored)
{
    struct buffer *edited = &call->query.scratch;
    bool exists = catalog_definition(call->catalog, call->path.table, stored, &call->err);
    if (!exists && call->err.code != ERROR_TABLE_NOT_FOUND)
        return false;
    if (!exists || !call_etag_matches(call, call->path.table, buffer_text(stored)))
        return error_set(&call->err, ERROR_PRECONDITION_FAILED,
                         "the table %s has been redefined or dropped since its definition was read",
                         QUOTED(call->path.table));
    shown_source_restore(edited, request->json, buffer_text(stored));
    request->json = buffer_text(edited);
    request->replaces = buffer_text(stored);
    return !edited->failed || error_no_memory(&call->err);
}

struct call_trial {
    struct trial trial;
    struct call *call;
    bool has_loaded;
};

static bool is_awaited(struct trial *trial)
{
    struct call *call = CONTAINER_OF(trial, struct call_trial, trial)->call;
    return !*catalog_stopping(call->catalog) && !http_client_has_left(call->exchange);
}

static void note_result(struct trial *trial, const struct table_status *status,
                        const struct error *failure)
{
    struct call_trial *own = CONTAINER_OF(trial, struct call_trial, trial);
    (void)status;
    own->has_loaded =
        !failure || error_set(&own->call->err, ERROR_LOAD_FAILED, "%s", failure->message);
}

static bool try_loading(struct call *call, struct table_settings *table)
{
    /* The name tells the trial's lines in the log from those of the table that serves. */
    char name[MAX_TABLE_NAME + sizeof " (on trial)"];
    const char *own_name = table->name;
    (void)snprintf(name, sizeof name, "%s (on trial)", own_name);
    table->name = name;
    struct call_trial own = {
        .trial = {call->settings, &table, 1, NULL, is_awaited, note_result},
        .call = call,
    };
    bool has_run = catalog_try(call->catalog, &own.trial, &call->err);
    table->name = own_name;
    return has_run && own.has_loaded;
}

static enum call_step define_as(struct call *call, const struct definition_request *request)
{
    bool on_trial = option_given(&call->query.options, OPTION_LOAD);
    if (!catalog_may_define(call->catalog, request, &call->err))
        return CALL_FAILED;
    struct table_settings *settings = read_settings(call, request->name, request->json);
    bool is_fit = settings && (!on_trial || try_loading(call, settings));
    table_settings_release(settings);
    bool created = false;
    struct table *table =
        is_fit ? catalog_define(call->catalog, request, &created, &call->err) : NULL;
    if (!table)
        return CALL_FAILED;
    call_audit(call, "%s the table", created ? "defined" : "redefined");
    /* The table is defined whether or not this wait is granted, and its status tells the rest. */
    if (on_trial)
        table_reload(table, &(struct reload_request){0}, &call->err);
    enum call_step step = tables_respond_status(call, table, created ? 201 : 200);
    table_release(table);
    return step;
}

static enum call_step define(struct call *call)
{
    struct text name = call->path.table;
    if (memchr(name.data, '\0', name.size))
        return call_fail(call, ERROR_BAD_REQUEST, "a table's name holds no control character");
    if (!grant_covers(call->query.grant, name))
        return call_fail(
            call, ERROR_FORBIDDEN,
            "this token may not define a table called %s; GET /v1/token shows its names",
            QUOTED(name));
    buffer_append_text(&call->query.text, name);
    struct definition_request request = {
        .name = buffer_string(&call->query.text),
        .json = query_input(&call->query),
        .must_be_new = text_is(call->request->if_none_match, "*"),
    };
    if (!request.name)
        return call_no_memory(call);
    struct buffer stored = {0};
    bool prepared = !call->request->if_match.data || prepare_edit(call, &request, &stored);
    enum call_step step = prepared ? define_as(call, &request) : CALL_FAILED;
    buffer_free(&stored);
    return step;
}

/* The body as a document. With `table`, its source may stand for that table's. */
static json_t *read_inspected(struct call *call)
{
    struct query *query = &call->query;
    struct text json = query_input(query);
    if (option_given(&query->options, OPTION_TABLE)) {
        struct text name = query->options.values[OPTION_TABLE];
        if (!(grant_covers(query->grant, name)
                  ? catalog_definition(call->catalog, name, &query->text, &call->err)
                  : catalog_refuse_unknown(name, &call->err)))
            return NULL;
        shown_source_restore(&query->scratch, json, buffer_text(&query->text));
        json = buffer_text(&query->scratch);
    }
    if (query->scratch.failed) {
        (void)error_no_memory(&call->err);
        return NULL;
    }
    return document_parse_table(json, &call->err);
}

static bool may_inspect(struct call *call, const json_t *definition)
{
    const char *source = json_string_value(json_object_get(definition, "source"));
    char *url = source ? settings_locate_source(call->settings, source, &call->err) : NULL;
    bool allowed = !source || (url && reach_check(call, url));
    free(url);
    return allowed;
}

/* The findings repeat the source, which may have come from a stored definition, and the error may
 * name what the top level of the config holds. */
static bool hide_secrets(struct call *call, json_t *findings)
{
    json_t *settings = json_object_get(findings, "settings");
    json_t *error = json_object_get(findings, "error");
    const char *message = json_string_value(json_object_get(error, "message"));
    bool hidden = !message || json_object_set_new(error, "message", json_of_setting(message)) == 0;
    if (hidden && option_given(&call->query.options, OPTION_TABLE) &&
        json_object_get(settings, "source")) {
        json_t *sent = document_parse_table(query_input(&call->query), &call->err);
        hidden = json_object_set(settings, "source", json_object_get(sent, "source")) == 0;
        json_decref(sent);
    }
    return hidden || error_no_memory(&call->err);
}

static enum call_step inspect(struct call *call)
{
    struct inspection_request request = {call->settings, read_inspected(call), true,
                                         catalog_stopping(call->catalog)};
    json_t *findings = request.definition && may_inspect(call, request.definition)
                           ? inspection_run(&request, &call->err)
                           : NULL;
    json_decref(request.definition);
    if (findings && hide_secrets(call, findings))
        return call_respond_json(call, 200, findings);
    json_decref(findings);
    if (call->err.code == ERROR_BAD_CONFIG)
        call->err.code = ERROR_BAD_REQUEST;
    return CALL_FAILED;
}

const struct action inspect_action = {
    .options = TAKES(OPTION_TABLE), .place = PLACE_WORKER, .step = inspect};
const struct action definition_action = {
    .needs_table = true, .place = PLACE_WORKER, .step = show_definition};
const struct action define_action = {
    .options = TAKES(OPTION_LOAD), .place = PLACE_WORKER, .step = define};
