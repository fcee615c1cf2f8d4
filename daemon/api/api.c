/* The table of routes, and the way from a request to one of them. */
#include "daemon/api/api.h"

#include <stdlib.h>

#include "daemon/api/access.h"
#include "daemon/api/actions.h"

struct route {
    enum http_verb verb; /* GET serves HEAD too */
    enum access access;
    const char *pattern; /* {table} is one path segment; any other {name} is the rest */
    const struct action *action;
};

/* Searched in order, so lookups come first. */
static const struct route routes[] = {
    {VERB_GET, ACCESS_READ, "/v1/lookup/{table}/{key}", &lookup_action},
    {VERB_GET, ACCESS_READ, "/v1/lookup/{table}", &lookup_action},
    {VERB_POST, ACCESS_READ, "/v1/lookup/{table}", &batch_action},
    {VERB_POST, ACCESS_READ, "/v1/lookup", &several_action},
    {VERB_POST, ACCESS_READ, "/v1/reverse/{table}", &reverse_action},
    {VERB_GET, ACCESS_READ, "/v1/history/{table}/{key}", &key_history_action},
    {VERB_GET, ACCESS_READ, "/v1/history/{table}", &key_history_action},
    {VERB_GET, ACCESS_READ, "/v1/tables", &tables_action},
    {VERB_GET, ACCESS_READ, "/v1/tables/{table}", &status_action},
    {VERB_PUT, ACCESS_ADMIN, "/v1/tables/{table}", &define_action},
    {VERB_DELETE, ACCESS_ADMIN, "/v1/tables/{table}", &drop_action},
    {VERB_GET, ACCESS_ADMIN, "/v1/tables/{table}/definition", &definition_action},
    {VERB_GET, ACCESS_READ, "/v1/tables/{table}/rows", &export_action},
    {VERB_POST, ACCESS_READ, "/v1/tables/{table}/rows", &fetch_action},
    {VERB_GET, ACCESS_READ, "/v1/tables/{table}/columns", &columns_action},
    {VERB_POST, ACCESS_READ, "/v1/tables/{table}/share", &share_action},
    {VERB_GET, ACCESS_READ, "/v1/tables/{table}/diff", &diff_action},
    {VERB_GET, ACCESS_READ, "/v1/tables/{table}/versions", &versions_action},
    {VERB_DELETE, ACCESS_ADMIN, "/v1/tables/{table}/versions", &erase_action},
    {VERB_GET, ACCESS_ADMIN, "/v1/tables/{table}/misses", &misses_action},
    {VERB_POST, ACCESS_ADMIN, "/v1/tables/{table}/reload", &reload_action},
    {VERB_PUT, ACCESS_ADMIN, "/v1/tables/{table}/pin", &pin_action},
    {VERB_DELETE, ACCESS_ADMIN, "/v1/tables/{table}/pin", &unpin_action},
    {VERB_GET, ACCESS_READ, "/v1/tables/{table}/segments", &segments_action},
    {VERB_POST, ACCESS_READ, "/v1/tables/{table}/audience", &audience_action},
    {VERB_GET, ACCESS_READ, "/v1/tables/{table}/report", &report_action},
    {VERB_POST, ACCESS_ADMIN, "/v1/inspect", &inspect_action},
    {VERB_GET, ACCESS_READ, "/v1/token", &token_action},
    {VERB_GET, ACCESS_OPEN, "/healthz", &alive_action},
    {VERB_GET, ACCESS_OPEN, "/readyz", &ready_action},
    {VERB_GET, ACCESS_READ, "/v1/health", &health_action},
    {VERB_GET, ACCESS_READ, "/metrics", &metrics_action},
    {VERB_GET, ACCESS_READ, "/openapi.json", &openapi_action},
    {VERB_GET, ACCESS_OPEN, "/", &console_action},
    {VERB_GET, ACCESS_OPEN, "/console/{file}", &console_action},
};

static const char *const verb_names[] = {
    [VERB_GET] = "GET, HEAD",
    [VERB_POST] = "POST",
    [VERB_PUT] = "PUT",
    [VERB_DELETE] = "DELETE",
};

/* Aligned so that no two event loops write to one cache line. */
struct api_loop {
    alignas(64) struct call *spare;
};

struct api {
    struct catalog *catalog;
    struct share *share;
    unsigned loop_count;
    struct api_loop loops[];
};

static bool path_matches(const char *pattern, struct text path, struct path_parts *parts)
{
    const char *at = path.data;
    const char *end = at + path.size;
    *parts = (struct path_parts){0};
    for (;;) {
        struct text literal = text_between(pattern, strchrnul(pattern, '{'));
        if ((size_t)(end - at) < literal.size ||
            !text_equal(literal, (struct text){at, literal.size}))
            return false;
        at += literal.size;
        pattern += literal.size;
        if (!*pattern)
            return at == end;
        if (parts->table.data || strncmp(pattern, "{table}", strlen("{table}")) != 0) {
            parts->rest = text_between(at, end);
            return true;
        }
        const char *slash = memchr(at, '/', (size_t)(end - at));
        parts->table = text_between(at, slash ? slash : end);
        if (!parts->table.size)
            return false;
        at += parts->table.size;
        pattern += strlen("{table}");
    }
}

static const struct route *find_route(const struct http_request *request, struct path_parts *parts)
{
    enum http_verb verb = request->verb == VERB_HEAD ? VERB_GET : request->verb;
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++) {
        if (route->verb == verb && path_matches(route->pattern, request->path, parts))
            return route;
    }
    return NULL;
}

static void explain_no_route(struct http_exchange *exchange, struct error *err)
{
    struct text path = http_request(exchange)->path;
    struct buffer verbs = {0};
    struct path_parts parts;
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++) {
        if (path_matches(route->pattern, path, &parts))
            buffer_printf(&verbs, "%s%s", verbs.size ? ", " : "", verb_names[route->verb]);
    }
    const char *allowed = buffer_string(&verbs);
    if (!allowed) {
        error_format(err, ERROR_OVERLOADED, "out of memory");
    } else if (*allowed) {
        http_add_header(exchange, "Allow", text_of(allowed));
        error_format(err, ERROR_METHOD_NOT_ALLOWED, "%s takes only %s", QUOTED(path), allowed);
    } else {
        error_format(err, ERROR_ROUTE_NOT_FOUND, "there is no route %s; /openapi.json lists them",
                     QUOTED(path));
    }
    buffer_free(&verbs);
}

/* Refuses the request if it has no route or no access. Else starts its call, if `whole`. */
static bool dispatch(struct api *api, struct http_exchange *exchange, bool whole)
{
    const struct http_request *request = http_request(exchange);
    unsigned loop = request->loop;
    struct path_parts parts;
    struct error err;
    const struct grant *grant;
    const struct route *route = find_route(request, &parts);
    catalog_enter(api->catalog, loop);
    bool allowed = access_check(catalog_settings(api->catalog), exchange,
                                route ? route->access : ACCESS_READ, &grant, &err);
    if (allowed && !route)
        explain_no_route(exchange, &err);
    bool admitted = allowed && route;
    /* So that no browser takes users' text in an answer for a page or a script. */
    if (whole || !admitted)
        http_add_header(exchange, "X-Content-Type-Options", TEXT("nosniff"));
    if (!admitted)
        http_respond_error(exchange, &err);
    else if (whole)
        call_start(&api->loops[loop].spare, api->catalog, api->share, exchange, route->action,
                   parts, grant);
    catalog_leave(api->catalog, loop);
    return admitted;
}

static bool admit(void *context, struct http_exchange *exchange)
{
    return dispatch(context, exchange, false);
}

static void handle(void *context, struct http_exchange *exchange)
{
    dispatch(context, exchange, true);
}

struct api *api_create(struct catalog *catalog, unsigned loops, struct error *err)
{
    size_t size = sizeof(struct api) + loops * sizeof(struct api_loop);
    struct api *api = aligned_alloc(alignof(struct api), size);
    if (!api) {
        (void)error_no_memory(err);
        return NULL;
    }
    memset(api, 0, size);
    api->catalog = catalog;
    api->loop_count = loops;
    if ((api->share = share_create(catalog, err)))
        return api;
    free(api);
    return NULL;
}

struct share *api_share(struct api *api)
{
    return api->share;
}

struct http_handler api_handler(struct api *api)
{
    return (struct http_handler){admit, handle, api};
}

void api_free(struct api *api)
{
    for (unsigned loop = 0; api && loop < api->loop_count; loop++)
        call_free(api->loops[loop].spare);
    if (api)
        share_free(api->share);
    free(api);
}
