/* The probes /healthz, /readyz and /v1/health. The first two need no token, so name no table. */
#include <stdio.h>

#include "daemon/api/actions.h"
#include "daemon/api/json.h"
#include "proto/timestamp.h"

enum { LONGEST_WAIT_MS = 60 * 60 * 1000 };

/* If a source reports no modified time, its data dates from when the change was loaded. */
static int64_t data_moment(const struct table_status *status)
{
    return status->versions.source_modified_at ? status->versions.source_modified_at
                                               : status->versions.loaded_at;
}

static bool is_too_old(const struct table_status *status, int64_t now)
{
    int64_t max_age = status->settings->max_age_ms;
    return status->versions.serving && max_age && now - data_moment(status) > max_age;
}

static bool has_lasted_long(int64_t since, int64_t now)
{
    return since && now - since >= LONGEST_WAIT_MS;
}

/* A poll that never ends reports no error, and would otherwise freeze its table unnoticed. */
bool health_is_degraded(const struct table_status *status, int64_t now)
{
    return status->error.code != ERROR_NONE || is_too_old(status, now) ||
           has_lasted_long(status->waiting_since, now) ||
           has_lasted_long(status->polling_since, now);
}

static json_t *with_problem(json_t *problems, const char *table, const char *code,
                            const char *message)
{
    return json_appended(problems, json_pack("{so ss so}", "table", json_of_optional(table), "code",
                                             code, "message", json_of_setting(message)));
}

static json_t *with_problems_of(json_t *problems, const struct table_status *status, int64_t now)
{
    const char *table = status->settings->name;
    char moment[TIMESTAMP_SIZE];
    char message[ERROR_MESSAGE_SIZE + WAITING_SIZE];
    if (status->error.code != ERROR_NONE)
        problems =
            with_problem(problems, table, error_name(status->error.code), status->error.message);
    if (is_too_old(status, now)) {
        (void)snprintf(message, sizeof(message), "the data dates from %s, which is past max_age",
                       timestamp_format(moment, data_moment(status)));
        problems = with_problem(problems, table, "too_old", message);
    }
    if (has_lasted_long(status->waiting_since, now)) {
        (void)snprintf(message, sizeof(message), "newer data has been waiting since %s: %s",
                       timestamp_format(moment, status->waiting_since), status->waiting);
        problems = with_problem(problems, table, "waiting", message);
    }
    if (has_lasted_long(status->polling_since, now)) {
        (void)snprintf(message, sizeof(message), "a poll has been running since %s",
                       timestamp_format(moment, status->polling_since));
        problems = with_problem(problems, table, "slow_poll", message);
    }
    return problems;
}

static void add_unserved(void *context, const char *table, const struct error *fault)
{
    json_t **problems = context;
    *problems = with_problem(*problems, table, error_name(fault->code), fault->message);
}

static enum call_step respond_word(struct call *call, const char *word)
{
    buffer_printf(call->out, "{\"status\":\"%s\"}", word);
    return call_respond(call, 200, JSON_TYPE);
}

static enum call_step respond_health(struct call *call, const struct table_status *statuses,
                                     size_t count)
{
    int64_t now = timestamp_now();
    json_t *problems = json_array();
    for (size_t i = 0; i < count; i++)
        problems = with_problems_of(problems, &statuses[i], now);
    catalog_visit_unserved(call->catalog, call->query.grant, add_unserved, &problems);
    if (problems && !json_array_size(problems)) {
        json_decref(problems);
        return respond_word(call, "ok");
    }
    return call_respond_json(call, 503,
                             json_pack("{ss so}", "status", "degraded", "problems", problems));
}

static enum call_step check_health(struct call *call)
{
    return tables_respond_from_all(call, respond_health);
}

static enum call_step check_alive(struct call *call)
{
    return respond_word(call, "ok");
}

static enum call_step check_ready(struct call *call)
{
    if (!catalog_ready(call->catalog, call->query.grant))
        return call_fail(call, ERROR_TABLE_NOT_READY, "a required table is not ready");
    return respond_word(call, "ready");
}

const struct action alive_action = {.step = check_alive};
const struct action ready_action = {.step = check_ready};
const struct action health_action = {.place = PLACE_WORKER, .step = check_health};
