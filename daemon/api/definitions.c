/* The routes that take or give a table's settings. */
#include <stdio.h>
#include <stdlib.h>

#include "daemon/api/actions.h"
#include "daemon/api/json.h"
#include "daemon/catalog/trial.h"
#include "daemon/source/confine.h"
#include "daemon/source/url.h"
#include "proto/json_scan.h"
#include "proto/json_write.h"

static bool lies_under(const char *url, struct name_list prefixes)
{
    struct source_options source = {.url = url, .confined = true, .allowed = prefixes};
    return confine_source(&source, &(struct error){0});
}

/* Whether reading at `url` could give the data of a table that the token does not cover. */
static bool reaches_other_tables(const struct grant *grant, const char *url,
                                 const struct table_status *statuses, size_t count)
{
    bool reaches = false;
    for (size_t i = 0; i < count; i++) {
        const struct table_settings *table = statuses[i].settings;
        const char *places[] = {table->source.url, statuses[i].source, table->publish};
        bool is_own = grant_covers(grant, text_of(table->name));
        if (is_own && places[0] && strcmp(places[0], url) == 0)
            return false;
        for (size_t j = 0; !is_own && j < COUNT_OF(places); j++)
            reaches |= places[j] && (lies_under(url, (struct name_list){&places[j], 1}) ||
                                     lies_under(places[j], (struct name_list){&url, 1}));
    }
    return reaches;
}

/* Without this, a token could read any table by defining one of its own on the same source. */
static bool check_reach(struct call *call, const char *url)
{
    const struct grant *grant = call->query.grant;
    bool allowed = true;
    if (url && grant->allow_sources.count) {
        allowed = lies_under(url, grant->allow_sources);
    } else if (url && grant_is_narrow(grant)) {
        struct table_status *statuses;
        size_t count;
        if (!catalog_statuses(call->catalog, NULL, &statuses, &count, &call->err))
            return false;
        allowed = !reaches_other_tables(grant, url, statuses, count);
        catalog_statuses_free(statuses, count);
    }
    return allowed ||
           error_set(&call->err, ERROR_FORBIDDEN,
                     "this token may not read that source; add it to the token's allow_sources");
}

/* The settings, if they are right and this token may use them. */
static struct table_settings *read_settings(struct call *call, const char *name, struct text json)
{
    struct table_settings *table =
        table_settings_from_request(call->settings, name, json, &call->err);
    if (!table || check_reach(call, table->source.url))
        return table;
    table_settings_release(table);
    return NULL;
}

/* A definition in three parts, of which the middle one is the string that its `source` is. */
struct split_definition {
    struct text before;
    struct text source; /* as JSON; empty if there is none */
    struct text after;
};

static struct split_definition split_at_source(struct text json)
{
    struct scanner scanner = scanner_over(json);
    struct buffer scratch = {0};
    struct split_definition split = {json, TEXT(""), TEXT("")};
    struct scanned name, value;
    scanner.max_nesting = SCAN_DEEPEST;
    scan_take(&scanner, '{');
    for (bool first = true;
         scan_member(&scanner, first, &name) == SCAN_OK && scan_value(&scanner, &value) == SCAN_OK;
         first = false) {
        if (value.kind == SCAN_STRING &&
            (text_is(scanned_text(&name, &scratch), "source") || scratch.failed))
            split = (struct split_definition){text_between(json.data, value.text.data - 1),
                                              text_between(value.text.data - 1, scanner.at),
                                              text_between(scanner.at, json.data + json.size)};
    }
    buffer_free(&scratch);
    return split;
}

static void append_with_source(struct buffer *out, struct split_definition split,
                               struct text source)
{
    buffer_append_text(out, split.before);
    buffer_append_text(out, source);
    buffer_append_text(out, split.after);
}

/* Appends the JSON string of a source in one spelling, and if `hides` without its secrets. */
static void append_source(struct buffer *out, struct text source, bool hides)
{
    if (!source.size)
        return;
    json_t *string = json_loadb(source.data, source.size, JSON_DECODE_ANY, NULL);
    const char *url = json_string_value(string) ?: "";
    char *shown = hides ? url_without_secrets(url) : strdup(url);
    out->failed |= !shown;
    json_write_string(out, text_of(shown ?: ""));
    free(shown);
    json_decref(string);
}

/* A `source` that comes back just as it was shown gets its password and query back. */
static void append_edited(struct buffer *out, struct text edited, struct text stored)
{
    struct split_definition split = split_at_source(edited);
    struct text source = split_at_source(stored).source;
    struct buffer shown = {0};
    struct buffer sent = {0};
    append_source(&shown, source, true);
    append_source(&sent, split.source, false);
    out->failed |= shown.failed || sent.failed;
    append_with_source(out, split,
                       text_equal(buffer_text(&shown), buffer_text(&sent)) ? source : split.source);
    buffer_free(&shown);
    buffer_free(&sent);
}

static enum call_step show_definition(struct call *call)
{
    struct buffer *stored = &call->query.text;
    struct buffer *source = &call->query.scratch;
    if (!catalog_definition(call->catalog, call->path.table, stored, &call->err))
        return CALL_FAILED;
    struct split_definition split = split_at_source(buffer_text(stored));
    append_source(source, split.source, true);
    append_with_source(call->out, split, buffer_text(source));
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
    append_edited(edited, request->json, buffer_text(stored));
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

const struct action definition_action = {
    .needs_table = true, .place = PLACE_WORKER, .step = show_definition};
const struct action define_action = {
    .options = TAKES(OPTION_LOAD), .place = PLACE_WORKER, .step = define};
