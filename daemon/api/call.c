#include "daemon/api/call.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/base/log.h"
#include "daemon/base/redact.h"
#include "proto/digest.h"
#include "proto/percent.h"

void call_free(struct call *call)
{
    if (!call)
        return;
    query_free(&call->query);
    several_free(&call->several);
    buffer_free(&call->decoded);
    free(call);
}

static void finish(struct http_task *task)
{
    struct call *call = CONTAINER_OF(task, struct call, task);
    if (call->query.held)
        settings_release(call->settings);
    query_close(&call->query, call->loop);
    if (call->several.is_in_use)
        several_close(&call->several, call->loop);
    if (*call->spare)
        call_free(call);
    else
        *call->spare = call;
}

enum call_step call_respond(struct call *call, int status, const char *content_type)
{
    if (query_lacks_memory(&call->query))
        return call_no_memory(call);
    http_respond(call->exchange, status, content_type);
    return CALL_DONE;
}

/*
 * A batch of ordinary size ends in its first step. A larger one goes on in steps of a few tens of
 * microseconds, between which the loop serves other connections. A stream's step ends even if it
 * has written nothing, as in a diff without changes, so that a client that has gone is noticed.
 */
struct step_budget call_budget(const struct call *call)
{
    enum { STREAM_ROWS = 1 << 16, STREAM_SIZE = 128 << 10 };
    enum { LONG_KEYS = 4096, LONG_SIZE = 256 << 10 };
    enum { SHORT_KEYS = 2 * IMAGE_WINDOW, SHORT_SIZE = 32 << 10 };
    if (call->query.streams)
        return (struct step_budget){STREAM_ROWS, STREAM_SIZE};
    bool first_of_ordinary = !call->query.held && call->request->body.size <= ORDINARY_BODY;
    if (first_of_ordinary || call->task.place != PLACE_LOOP)
        return (struct step_budget){LONG_KEYS, call->out->size + LONG_SIZE};
    return (struct step_budget){SHORT_KEYS, call->out->size + SHORT_SIZE};
}

enum call_step call_step_query(struct call *call)
{
    struct query *query = &call->query;
    enum query_step step = query_step(query, call_budget(call));
    if (step == QUERY_FAILED)
        return CALL_FAILED;
    if (query->streams)
        http_offer_compression(call->exchange);
    /* An answer that ends in its first step is sent with a length, even if it could stream. */
    if (step == QUERY_DONE)
        return call->streaming ? CALL_DONE : call_respond(call, 200, query->media_type);
    if (query->streams && !call->streaming) {
        http_start_stream(call->exchange, query->media_type);
        call->streaming = true;
        call->task.place = PLACE_BACKGROUND;
    }
    return CALL_AGAIN;
}

void call_add_version_header(struct call *call, const struct version *version)
{
    http_add_header(call->exchange, "Lookup-Version", text_of(version->id));
}

static bool etag_is_listed(struct text list, struct text etag)
{
    for (struct text tag; text_split(&list, ',', &tag);) {
        tag = text_trim(tag);
        /* The tag of a compressed answer is weak, also where a proxy has compressed it. */
        if (text_starts_with(tag, "W/"))
            tag = (struct text){tag.data + 2, tag.size - 2};
        if (text_equal(tag, etag) || text_is(tag, "*"))
            return true;
    }
    return false;
}

enum { ETAG_SIZE = DIGEST_HEX_SIZE + 2 };

static struct text make_etag(char etag[ETAG_SIZE], struct text first, struct text second)
{
    char hex[DIGEST_HEX_SIZE];
    digest_hex(hex, digest_chain(digest_of(first), digest_of(second)));
    (void)snprintf(etag, ETAG_SIZE, "\"%s\"", hex);
    return text_of(etag);
}

bool call_add_etag(struct call *call, struct text first, struct text second)
{
    struct text etag = make_etag((char[ETAG_SIZE]){0}, first, second);
    char weak[sizeof "W/" + ETAG_SIZE];
    (void)snprintf(weak, sizeof weak, "W/%s", etag.data);
    bool is_weak = call->query.streams && http_offer_compression(call->exchange);
    http_add_header(call->exchange, "ETag", is_weak ? text_of(weak) : etag);
    return etag_is_listed(call->request->if_none_match, etag);
}

bool call_etag_matches(const struct call *call, struct text first, struct text second)
{
    return etag_is_listed(call->request->if_match, make_etag((char[ETAG_SIZE]){0}, first, second));
}

void call_audit(const struct call *call, const char *format, ...)
{
    char table[MAX_TABLE_NAME + 1];
    char change[ERROR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(change, sizeof change, format, arguments);
    va_end(arguments);
    (void)snprintf(table, sizeof table, "%.*s", (int)call->path.table.size, call->path.table.data);
    log_event(LEVEL_INFO, table, "token %s %s", QUOTED(text_of(call->query.grant->name)), change);
}

static bool decode_part(struct call *call, struct text *part)
{
    if (!part->size)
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
    static const enum http_place places[] = {
        [COST_BRIEF] = PLACE_LOOP,
        [COST_MAY_BLOCK] = PLACE_WORKER,
        [COST_HEAVY] = PLACE_BACKGROUND,
    };
    const struct query_operation *operation = call->action->operation;
    const struct http_request *request = call->request;
    struct query *query = &call->query;
    unsigned allowed = call->action->options | (operation ? operation->options : 0);
    buffer_clear(&call->decoded);
    if (!buffer_reserve(&call->decoded, request->path.size + request->query.size + 1))
        return error_no_memory(&call->err);
    if (memchr(request->path.data, '%', request->path.size) &&
        !(decode_part(call, &call->path.table) && decode_part(call, &call->path.rest)))
        return false;
    if (!options_parse(&query->options, request->query, allowed, &call->decoded, &call->err))
        return false;
    if (!operation)
        return !call->action->needs_table || query_open(query, call->catalog, call->path.table);
    if (!query_open(query, call->catalog, call->path.table) || !query_plan(query, operation))
        return false;
    call->task.place = places[query->cost];
    call->task.lanes = table_lanes(query->table);
    return true;
}

/* Other errors repeat only what was asked, and redacting that would confirm a guess at a value. */
static bool may_name_settings(const struct call *call)
{
    const struct grant *grant = call->query.grant;
    return (grant && grant->admin && !call->action->operation) || call->err.code == ERROR_DISK;
}

static enum http_step conclude(struct call *call, enum call_step step)
{
    if (step != CALL_FAILED)
        return step == CALL_AGAIN ? STEP_AGAIN : STEP_DONE;
    if (call->streaming)
        return STEP_ABORT;
    if (call->err.code == ERROR_OUT_OF_MEMORY)
        call->err.code = ERROR_OVERLOADED;
    if (may_name_settings(call))
        redact_error(&call->err);
    http_respond_error(call->exchange, &call->err);
    return STEP_DONE;
}

static enum http_step run_step(struct http_task *task, struct http_exchange *exchange)
{
    struct call *call = CONTAINER_OF(task, struct call, task);
    struct query *query = &call->query;
    call->exchange = exchange;
    call->request = http_request(exchange);
    call->out = query->out = http_body(exchange);
    /* A version that has stopped serving since the last step may lie on disk by now. */
    if (query->held && query->image && task->place == PLACE_LOOP && image_may_block(query->image)) {
        task->place = PLACE_WORKER;
        return STEP_AGAIN;
    }
    if (!query->begun) {
        query->input = call->request->body;
        bool ready = !call->action->operation || query_begin(query);
        if (query->version)
            call_add_version_header(call, query->version);
        if (!ready)
            return conclude(call, CALL_FAILED);
    }
    return conclude(call, call->action->step(call));
}

void call_start(struct call **spare, struct catalog *catalog, struct share *share,
                struct http_exchange *exchange, const struct action *action, struct path_parts path,
                const struct grant *grant)
{
    struct call *call = *spare ? *spare : calloc(1, sizeof(*call));
    if (!call) {
        static const struct error no_memory = {ERROR_OVERLOADED, "out of memory"};
        http_respond_error(exchange, &no_memory);
        return;
    }
    *spare = NULL;
    call->spare = spare;
    call->task = (struct http_task){.step = run_step, .release = finish, .place = action->place};
    call->action = action;
    call->catalog = catalog;
    call->share = share;
    call->settings = catalog_settings(catalog);
    call->query.grant = grant;
    call->exchange = exchange;
    call->request = http_request(exchange);
    call->path = path;
    call->loop = call->request->loop;
    call->streaming = call->query.streams = false;
    call->query.err = &call->err;

    enum http_step step = prepare(call) ? STEP_AGAIN : conclude(call, CALL_FAILED);
    if (step == STEP_AGAIN && call->task.place == PLACE_LOOP)
        step = run_step(&call->task, exchange);
    if (step == STEP_AGAIN) {
        settings_hold(call->settings);
        query_hold(&call->query);
        http_continue(exchange, &call->task);
    } else {
        finish(&call->task);
    }
}
