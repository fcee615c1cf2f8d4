#include "daemon/api/call.h"

#include <stdlib.h>

#include "daemon/api/columns.h"
#include "daemon/api/traffic.h"
#include "proto/percent.h"

/* An idle call keeps no buffer larger than this. */
enum { KEPT_CAPACITY = 256 << 10 };

void call_free(struct call *call)
{
    if (!call)
        return;
    buffer_free(&call->scratch);
    buffer_free(&call->text);
    buffer_free(&call->decoded);
    buffer_free(&call->columns);
    buffer_free(&call->state_store);
    free(call);
}

static void finish(struct call *call)
{
    if (call->state && call->action->release)
        call->action->release(call);
    if (call->keys)
        traffic_count(table_traffic(call->table, call->loop), call->keys, call->misses,
                      (uint64_t)monotonic_ns() - call->began);
    if (call->holding && call->version)
        version_release(call->version);
    if (call->holding && call->table)
        table_release(call->table);

    if (*call->spare || call->scratch.capacity > KEPT_CAPACITY ||
        call->text.capacity > KEPT_CAPACITY)
        call_free(call);
    else
        *call->spare = call;
}

static bool buffers_failed(const struct call *call)
{
    return call->scratch.failed || call->text.failed || call->out->failed;
}

enum call_step call_respond(struct call *call, int status, const char *content_type)
{
    if (buffers_failed(call))
        return call_no_memory(call);
    http_respond(call->exchange, status, content_type);
    return CALL_DONE;
}

enum call_step call_stream(struct call *call, const char *content_type, bool last)
{
    if (buffers_failed(call))
        return call_no_memory(call);
    if (!call->streaming) {
        if (last)
            return call_respond(call, 200, content_type);
        http_start_stream(call->exchange, content_type);
        call->streaming = true;
        call->task.place = PLACE_BACKGROUND;
    }
    return last ? CALL_DONE : CALL_AGAIN;
}

void call_add_version_header(struct call *call, const struct version *version)
{
    http_add_header(call->exchange, "Lookup-Version", text_of(version->id));
}

bool call_refuse_not_ready(struct call *call)
{
    return error_set(&call->err, ERROR_TABLE_NOT_READY,
                     "table %s has nothing to serve yet; its status says why",
                     QUOTED(call->path.table));
}

static bool use_version(struct call *call, struct version *version)
{
    call->version = version;
    call->image = version->image;
    call_add_version_header(call, version);
    return columns_project(call->image, &call->options, &call->columns, &call->projection,
                           &call->err);
}

/* Worker. */
static bool use_asked_version(struct call *call)
{
    const struct options *options = &call->options;
    struct version *version =
        option_given(options, OPTION_AS_OF)
            ? table_version_at(call->table, options->as_of, &call->err)
            : table_version_by_id(call->table, options->values[OPTION_VERSION], &call->err);
    return version && use_version(call, version);
}

/* Any version but the serving one is left for a worker to open. */
static bool choose_version(struct call *call)
{
    const struct options *options = &call->options;
    struct version *serving = table_serving(call->table);
    bool another = option_given(options, OPTION_AS_OF) ||
                   (option_given(options, OPTION_VERSION) &&
                    !(serving && text_is(options->values[OPTION_VERSION], serving->id)));
    if (!another && !serving)
        return call_refuse_not_ready(call);
    if (another || (serving->image->may_block && call->task.place == PLACE_LOOP))
        call->task.place = PLACE_WORKER;
    if (!another && option_given(options, OPTION_VERSION))
        version_note_asked(serving);
    return another || use_version(call, serving);
}

static bool decode_part(struct call *call, struct text *part)
{
    if (!part->size || !memchr(part->data, '%', part->size))
        return true;
    size_t start = call->decoded.size;
    if (!percent_append_decoded(&call->decoded, *part, false))
        return error_set(&call->err, ERROR_BAD_REQUEST,
                         "the path holds a stray %%; write it as %%25");
    *part = (struct text){call->decoded.data + start, call->decoded.size - start};
    return true;
}

static bool prepare(struct call *call)
{
    const struct action *action = call->action;
    const struct http_request *request = call->request;
    if (!buffer_reserve(&call->decoded, request->path.size + request->query.size + 1))
        return error_no_memory(&call->err);
    if (action->state_size) {
        call->state = buffer_reserve(&call->state_store, action->state_size);
        if (!call->state)
            return error_no_memory(&call->err);
        memset(call->state, 0, action->state_size);
    }
    if (!decode_part(call, &call->path.table) || !decode_part(call, &call->path.rest) ||
        !options_parse(&call->options, request->query, action->options, &call->decoded, &call->err))
        return false;
    if (action->needs == NEEDS_NOTHING)
        return true;

    call->table = catalog_find(call->catalog, call->path.table);
    if (!call->table)
        return error_set(&call->err, ERROR_TABLE_NOT_FOUND,
                         "there is no table %s; GET /v1/tables lists them",
                         QUOTED(call->path.table));
    return action->needs == NEEDS_ENTRY || choose_version(call);
}

static enum http_step conclude(struct call *call, enum call_step step)
{
    if (step != CALL_FAILED)
        return step == CALL_AGAIN ? STEP_AGAIN : STEP_DONE;
    if (call->streaming)
        return STEP_ABORT;
    if (call->err.code == ERROR_OUT_OF_MEMORY)
        call->err.code = ERROR_OVERLOADED;
    http_respond_error(call->exchange, &call->err);
    return STEP_DONE;
}

static enum http_step run_step(struct http_task *task, struct http_exchange *exchange)
{
    struct call *call = (struct call *)task;
    call->exchange = exchange;
    call->request = http_request(exchange);
    call->out = http_body(exchange);
    if (call->action->needs == NEEDS_VERSION && !call->version && !use_asked_version(call))
        return conclude(call, CALL_FAILED);
    enum call_step step = call->action->step(call);
    if (step == CALL_AGAIN && buffers_failed(call))
        step = call_no_memory(call);
    return conclude(call, step);
}

static void release_task(struct http_task *task)
{
    finish((struct call *)task);
}

static struct call *take_call(struct call **spare)
{
    struct call *call = *spare ? *spare : calloc(1, sizeof(*call));
    if (!call)
        return NULL;
    *spare = NULL;
    call->spare = spare;
    call->state = NULL;
    call->table = NULL;
    call->version = NULL;
    call->image = NULL;
    call->keys = call->misses = 0;
    call->holding = call->streaming = false;
    buffer_clear(&call->scratch);
    buffer_clear(&call->text);
    buffer_clear(&call->decoded);
    buffer_clear(&call->state_store);
    return call;
}

static void continue_as_task(struct call *call)
{
    call->holding = true;
    if (call->table)
        table_hold(call->table);
    if (call->version)
        version_hold(call->version);
    http_continue(call->exchange, &call->task);
}

void call_start(struct call **spare, struct catalog *catalog, struct http_exchange *exchange,
                const struct action *action, struct path_parts path)
{
    struct call *call = take_call(spare);
    if (!call) {
        static const struct error no_memory = {ERROR_OVERLOADED, "out of memory"};
        http_respond_error(exchange, &no_memory);
        return;
    }
    call->task = (struct http_task){run_step, release_task, action->place};
    call->action = action;
    call->catalog = catalog;
    call->exchange = exchange;
    call->request = http_request(exchange);
    call->limits = catalog_settings(catalog)->limits;
    call->path = path;
    call->loop = call->request->loop;
    call->began = (uint64_t)monotonic_ns();

    enum http_step step = prepare(call) ? STEP_AGAIN : conclude(call, CALL_FAILED);
    if (step == STEP_AGAIN && call->task.place == PLACE_LOOP)
        step = run_step(&call->task, exchange);
    if (step == STEP_AGAIN)
        continue_as_task(call);
    else
        finish(call);
}
