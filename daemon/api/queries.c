/* The routes that read a table's data. daemon/query does the work; this adds what is HTTP's. */
#include "daemon/api/actions.h"

static enum call_step look_up(struct call *call)
{
    struct query *query = &call->query;
    query->input = call->path.rest;
    if (option_given(&query->options, OPTION_KEY)) {
        if (query->input.size)
            return call_fail(call, ERROR_BAD_REQUEST,
                             "give the key in the path or as key=, not both");
        query->input = query->options.values[OPTION_KEY];
    }
    if (!query->input.data)
        return call_fail(call, ERROR_BAD_REQUEST, "no key is given; add /KEY or ?key=KEY%s",
                         call->action == &lookup_action ? ", or POST an array of keys" : "");
    return call_step_query(call);
}

/*
 * The ETag covers the layout because the table's `columns` setting can reorder the cells of one
 * version. Range is ignored: ClickHouse resumes a cut download without If-Range, and could splice
 * two versions.
 */
static enum call_step export_rows(struct call *call)
{
    struct query *query = &call->query;
    if (call->streaming)
        return call_step_query(call);
    query->text.size = 0;
    buffer_append_text(&query->text, export_layout(query));
    buffer_append_text(&query->text, call->request->query);
    if (!call_add_etag(call, text_of(query->version->id), buffer_text(&query->text)))
        return call_step_query(call);
    buffer_clear(call->out);
    return call_respond(call, 304, query->media_type);
}

/* Until its first step has ended, a call is still between catalog_enter and catalog_leave. */
static bool open_several(struct call *call)
{
    struct several *several = &call->several;
    if (!call->query.held)
        return several_open(several, &call->query, call->catalog);
    catalog_enter(call->catalog, call->loop);
    bool opened = several_open(several, &call->query, call->catalog);
    several_hold(several);
    catalog_leave(call->catalog, call->loop);
    return opened;
}

static enum call_step move_to(struct call *call, enum http_place place)
{
    call->task.place = place;
    several_hold(&call->several);
    return CALL_AGAIN;
}

/* The tables' names may stand anywhere in the body, so a worker reads through a long one first. */
static enum call_step look_up_several(struct call *call)
{
    struct several *several = &call->several;
    bool is_on_loop = call->task.place == PLACE_LOOP;
    if (!several->is_in_use) {
        if (is_on_loop && call->request->body.size > ORDINARY_BODY)
            return move_to(call, PLACE_WORKER);
        if (!several_parse(several, &call->query, &call->settings->limits))
            return CALL_FAILED;
        if (!is_on_loop)
            return move_to(call, PLACE_LOOP);
    }
    if (!several->opened && !open_several(call))
        return CALL_FAILED;
    const struct query *blocker = is_on_loop ? several_blocker(several) : NULL;
    if (blocker) {
        call->task.lanes = table_lanes(blocker->table);
        return move_to(call, PLACE_WORKER);
    }
    enum query_step step = several_step(several, &call->query, call_budget(call));
    if (step == QUERY_AGAIN)
        return move_to(call, call->task.place);
    return step == QUERY_DONE ? call_respond(call, 200, JSON_TYPE) : CALL_FAILED;
}

const struct action several_action = {.step = look_up_several};
const struct action lookup_action = {
    .step = look_up, .operation = &lookup_operation, .options = TAKES(OPTION_KEY)};
const struct action key_history_action = {
    .step = look_up, .operation = &key_history_operation, .options = TAKES(OPTION_KEY)};
const struct action export_action = {.step = export_rows, .operation = &export_operation};
const struct action batch_action = {.step = call_step_query, .operation = &batch_operation};
const struct action reverse_action = {.step = call_step_query, .operation = &reverse_operation};
const struct action columns_action = {.step = call_step_query, .operation = &columns_operation};
const struct action fetch_action = {.step = call_step_query, .operation = &fetch_operation};
const struct action diff_action = {.step = call_step_query, .operation = &diff_operation};
const struct action segments_action = {.step = call_step_query, .operation = &segments_operation};
const struct action audience_action = {.step = call_step_query, .operation = &audience_operation};
const struct action report_action = {.step = call_step_query, .operation = &report_operation};
