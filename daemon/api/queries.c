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
