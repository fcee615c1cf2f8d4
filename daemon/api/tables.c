/* The routes that describe tables: statuses, versions and missed keys. */
#include <stdlib.h>

#include "daemon/api/actions.h"
#include "daemon/api/json.h"
#include "proto/image/segments/segment_image.h"

static const char *const state_names[] = {
    [STATE_LOADING] = "loading",
    [STATE_READY] = "ready",
    [STATE_STALE] = "stale",
    [STATE_FAILED] = "failed",
};

static json_t *column_names(const struct image *image, uint32_t first, uint32_t end)
{
    json_t *names = json_array();
    for (uint32_t column = first; column < end; column++)
        names = json_appended(names, json_of_text(image->column_names[column]));
    return names;
}

/* Null in a table whose keys are equal or not, whether as text or as integers. */
static json_t *reach_json(const struct match_rules *rules)
{
    static const char *const names[] = {
        [REACH_IP] = "ip", [REACH_DOMAIN] = "domain", [REACH_PREFIX] = "prefix"};
    return json_of_optional(names[rules->reach]);
}

/* `ends` are the names of the range's columns. */
static json_t *range_json(const struct match_rules *rules, const struct text *ends)
{
    if (!rules->range_parts)
        return json_null();
    return json_pack("{so so ss sb}", "from", json_of_text(ends[0]), "to",
                     rules->range_parts > 1 ? json_of_text(ends[1]) : json_null(), "type",
                     point_type_name(rules->type), "to_exclusive", rules->to_exclusive);
}

static json_t *served_shape(const struct image *image)
{
    uint32_t asked = image_asked_columns(image);
    json_t *value = image->value_column == NO_COLUMN
                        ? json_null()
                        : json_of_text(image->column_names[image->value_column]);
    return json_pack(
        "{so so so so so so sb}", "key", column_names(image, 0, asked), "key_separator",
        json_of_text(image->key_separator), "key_type", reach_json(&image->matching), "range",
        range_json(&image->matching, image->column_names + asked), "value", value, "columns",
        column_names(image, asked, image->column_count), "reverse", image->reversible);
}

static json_t *configured_shape(const struct row_rules *rules)
{
    struct match_rules matching = row_rules_matching(rules);
    struct name_list key = {rules->key.names, rules->key.count - matching.range_parts};
    struct text ends[] = {text_of(rules->range.from ?: ""), text_of(rules->range.to ?: "")};
    return json_pack("{so so so so so s[] sb}", "key", json_of_names(key), "key_separator",
                     json_of_optional(rules->key_separator), "key_type", reach_json(&matching),
                     "range", range_json(&matching, ends), "value", json_of_setting(rules->value),
                     "columns", "reverse", rules->reverse || rules->unique_values);
}

static json_t *error_json(const struct error *error)
{
    if (error->code == ERROR_NONE)
        return json_null();
    return json_pack("{ss so}", "code", error_name(error->code), "message",
                     json_of_setting(error->message));
}

static json_t *progress_json(const struct load_progress *progress)
{
    if (!progress->running)
        return json_null();
    double rate = progress->seconds > 0 ? (double)progress->lines / progress->seconds : 0;
    return json_pack("{sI sI sI sI sI sf sI}", "files_done", (json_int_t)progress->files_done,
                     "files", (json_int_t)progress->files, "bytes_done",
                     (json_int_t)progress->bytes_done, "bytes", (json_int_t)progress->bytes,
                     "lines", (json_int_t)progress->lines, "seconds", progress->seconds,
                     "lines_per_second", (json_int_t)rate);
}

static json_t *skipped_json(const struct skipped *skipped)
{
    return json_pack("{sI sI sI sI}", "without_key", (json_int_t)skipped->without_key, "bad",
                     (json_int_t)skipped->bad, "duplicates", (json_int_t)skipped->duplicates,
                     "not_data", (json_int_t)skipped->not_data);
}

static json_t *json_of_count(uint64_t count)
{
    return json_integer((json_int_t)count);
}

static json_t *status_json(const struct table_status *status)
{
    const struct table_settings *settings = status->settings;
    const struct version *serving = status->versions.serving;
    /* A follower's kind is its publisher's. */
    bool has_segments = settings->follow ? serving && segment_image_of(serving->image)
                                         : settings->kind == KIND_SEGMENTS;
    const struct {
        const char *name; /* NULL: the members of `value` */
        json_t *value;
    } fields[] = {
        {"name", json_of_optional(settings->name)},
        {"description", json_of_setting(settings->description)},
        {"kind", json_string(has_segments ? "segments" : "rows")},
        {"state", json_string(state_names[status->state])},
        {"version", json_of_optional(serving ? serving->id : NULL)},
        {"rows", json_of_count(serving ? serving->image->rows : 0)},
        {"bytes", json_of_count(status->versions.bytes)},
        {NULL, serving ? served_shape(serving->image) : configured_shape(&settings->rules)},
        {"source", json_of_setting(status->source)},
        {"selected", json_of_setting(status->selected)},
        {"source_modified_at", json_of_moment(status->versions.source_modified_at)},
        {"loaded_at", json_of_moment(status->versions.loaded_at)},
        {"checked_at", json_of_moment(status->checked_at)},
        {"history_from", json_of_moment(status->versions.history_from)},
        {"history_bytes", json_of_count(status->versions.history_bytes)},
        {"history_cut_short", json_boolean(status->versions.history_cut_short)},
        {"layers", json_of_count(status->versions.layers)},
        {"published", json_of_optional(status->published)},
        {"load_seconds", json_real(status->versions.load_seconds)},
        {"skipped", skipped_json(&status->versions.skipped)},
        {"waiting", json_of_setting(status->waiting)},
        {"waiting_since", json_of_moment(status->waiting_since)},
        {"newest", json_of_optional(status->versions.newest)},
        {"pinned", json_of_optional(status->versions.pinned)},
        {"pinned_by_publisher", json_boolean(status->pinned_by_publisher)},
        {"held", json_of_optional(status->held)},
        {"progress", progress_json(&status->progress)},
        {"lookups", json_of_count(status->traffic.keys)},
        {"misses", json_of_count(status->traffic.misses)},
        {"unreadable_keys", json_of_count(status->traffic.unreadable_keys)},
        {"required", json_boolean(settings->required)},
        {"defined_over_http", json_boolean(status->defined_over_http)},
        {"error", error_json(&status->error)},
    };

    json_t *object = json_object();
    bool whole = true;
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        whole &= 0 == (fields[i].name ? json_object_set_new(object, fields[i].name, fields[i].value)
                                      : json_object_update_new(object, fields[i].value));
    }
    if (whole)
        return object;
    json_decref(object);
    return NULL;
}

enum call_step tables_respond_status(struct call *call, struct table *table, int http_status)
{
    struct table_status status;
    if (!table_status(table, &status, &call->err))
        return CALL_FAILED;
    if (status.versions.serving)
        call_add_version_header(call, status.versions.serving);
    json_t *answer = status_json(&status);
    table_status_release(&status);
    return call_respond_json(call, http_status, answer);
}

enum call_step tables_respond_from_all(struct call *call, statuses_responder *respond)
{
    struct table_status *statuses;
    size_t count;
    if (!catalog_statuses(call->catalog, call->query.grant, &statuses, &count, &call->err))
        return CALL_FAILED;
    enum call_step step = respond(call, statuses, count);
    catalog_statuses_free(statuses, count);
    return step;
}

static enum call_step respond_list(struct call *call, const struct table_status *statuses,
                                   size_t count)
{
    /* One at a time, since jansson's form of a status is much larger than its text. */
    buffer_append_text(call->out, TEXT("{\"tables\":["));
    for (size_t i = 0; i < count; i++) {
        buffer_append(call->out, ",", i > 0);
        if (!json_write_document(call->out, status_json(&statuses[i])))
            return call_no_memory(call);
    }
    buffer_append_text(call->out, TEXT("]}"));
    return call_respond(call, 200, JSON_TYPE);
}

static enum call_step list_tables(struct call *call)
{
    return tables_respond_from_all(call, respond_list);
}

static enum call_step show_status(struct call *call)
{
    return tables_respond_status(call, call->query.table, 200);
}

static enum call_step list_versions(struct call *call)
{
    struct table_status status;
    if (!table_status(call->query.table, &status, &call->err))
        return CALL_FAILED;
    if (status.versions.serving)
        call_add_version_header(call, status.versions.serving);
    table_status_release(&status);

    struct served_period *timeline;
    size_t count;
    if (!versions_timeline(table_versions(call->query.table), &timeline, &count, &call->err))
        return CALL_FAILED;
    json_t *list = json_array();
    for (size_t i = 0; i < count && i < option_limit(&call->query.options); i++) {
        list = json_appended(list, json_pack("{ss so so}", "version", timeline[i].version,
                                             "served_from", json_of_moment(timeline[i].served_from),
                                             "rows", json_of_count(timeline[i].rows)));
    }
    free(timeline);
    return call_respond_json(call, 200, json_pack("{so}", "versions", list));
}

static json_t *miss_json(const struct missed_key *miss)
{
    bool is_cut = miss->size > sizeof miss->text;
    struct text key = {miss->text, is_cut ? sizeof miss->text : miss->size};
    return json_pack("{so so so*}", "key", json_of_text(key), "count", json_of_count(miss->count),
                     "truncated", is_cut ? json_true() : NULL);
}

static enum call_step list_misses(struct call *call)
{
    size_t count;
    struct missed_key *misses = misses_list(table_misses(call->query.table), &count, &call->err);
    if (!misses)
        return CALL_FAILED;
    json_t *list = json_array();
    for (size_t i = 0; i < count && i < option_limit(&call->query.options); i++)
        list = json_appended(list, miss_json(&misses[i]));
    free(misses);
    return call_respond_json(call, 200, json_pack("{so}", "misses", list));
}

const struct action tables_action = {.place = PLACE_WORKER, .step = list_tables};
const struct action status_action = {
    .needs_table = true, .place = PLACE_WORKER, .step = show_status};
const struct action versions_action = {
    .needs_table = true,
    .options = TAKES(OPTION_LIMIT),
    .place = PLACE_WORKER,
    .step = list_versions,
};
const struct action misses_action = {
    .needs_table = true,
    .options = TAKES(OPTION_LIMIT),
    .place = PLACE_WORKER,
    .step = list_misses,
};
