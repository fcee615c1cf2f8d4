/* The files that are embedded in the program: the console and the API's description. */
#include "daemon/api/actions.h"

#define HTML "text/html; charset=utf-8"
#define CSS "text/css; charset=utf-8"
#define SCRIPT "text/javascript; charset=utf-8"

/* name, extension, content type */
#define CONSOLE_FILES(X)                                                                           \
    X(index, html, HTML)                                                                           \
    X(icon, svg, "image/svg+xml")                                                                  \
    X(base, css, CSS)                                                                              \
    X(layout, css, CSS)                                                                            \
    X(api, js, SCRIPT)                                                                             \
    X(audience, js, SCRIPT)                                                                        \
    X(candidate, js, SCRIPT)                                                                       \
    X(changes, js, SCRIPT)                                                                         \
    X(channel, js, SCRIPT)                                                                         \
    X(detail, js, SCRIPT)                                                                          \
    X(diff, js, SCRIPT)                                                                            \
    X(dom, js, SCRIPT)                                                                             \
    X(download, js, SCRIPT)                                                                        \
    X(draft, js, SCRIPT)                                                                           \
    X(editor, js, SCRIPT)                                                                          \
    X(exact, js, SCRIPT)                                                                           \
    X(facts, js, SCRIPT)                                                                           \
    X(format, js, SCRIPT)                                                                          \
    X(heading, js, SCRIPT)                                                                         \
    X(http, js, SCRIPT)                                                                            \
    X(keys, js, SCRIPT)                                                                            \
    X(list, js, SCRIPT)                                                                            \
    X(main, js, SCRIPT)                                                                            \
    X(misses, js, SCRIPT)                                                                          \
    X(outcome, js, SCRIPT)                                                                         \
    X(preview, js, SCRIPT)                                                                         \
    X(progress, js, SCRIPT)                                                                        \
    X(sample, js, SCRIPT)                                                                          \
    X(settings, js, SCRIPT)                                                                        \
    X(token, js, SCRIPT)                                                                           \
    X(traffic, js, SCRIPT)                                                                         \
    X(try, js, SCRIPT)                                                                             \
    X(versions, js, SCRIPT)                                                                        \
    X(widgets, js, SCRIPT)

#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata\n"                                                               \
            ".globl embedded_" #name ", embedded_" #name "_end\n"                                  \
            ".hidden embedded_" #name ", embedded_" #name "_end\n"                                 \
            "embedded_" #name ": .incbin \"" path "\"\n"                                           \
            "embedded_" #name "_end:\n"                                                            \
            ".popsection");                                                                        \
    extern const char embedded_##name[], embedded_##name##_end[];

#define X(name, extension, type) EMBED(name, "daemon/console/" #name "." #extension)
CONSOLE_FILES(X)
#undef X
EMBED(openapi, "proto/openapi.json")
EMBED(schema, "config/lookupd.schema.json")

struct asset {
    const char *name;
    const char *content_type;
    const char *start;
    const char *end;
};

static const struct asset console_files[] = {
#define X(name, extension, type)                                                                   \
    {#name "." #extension, type, embedded_##name, embedded_##name##_end},
    CONSOLE_FILES(X)
#undef X
    /* The editor makes its fields from this. */
    {"schema.json", JSON_TYPE, embedded_schema, embedded_schema_end},
};

/* The console shows users' data, so the browser is told to refuse inline code, other origins,
 * framing, and any assignment of text to an HTML sink. */
#define CONTENT_POLICY                                                                             \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "                    \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "            \
    "require-trusted-types-for 'script'"

static enum call_step respond_asset(struct call *call, const struct asset *asset)
{
    struct text contents = {asset->start, (uintptr_t)asset->end - (uintptr_t)asset->start};
    http_add_header(call->exchange, "Content-Security-Policy", TEXT(CONTENT_POLICY));
    http_add_header(call->exchange, "Cache-Control", TEXT("no-cache"));
    if (call_add_etag(call, text_of(asset->name), contents))
        return call_respond(call, 304, asset->content_type);
    buffer_append_text(call->out, contents);
    return call_respond(call, 200, asset->content_type);
}

static enum call_step serve_console(struct call *call)
{
    struct text name = call->path.rest.data ? call->path.rest : TEXT("index.html");
    for (size_t i = 0; i < COUNT_OF(console_files); i++) {
        if (text_is(name, console_files[i].name))
            return respond_asset(call, &console_files[i]);
    }
    return call_fail(call, ERROR_ROUTE_NOT_FOUND, "the console has no file %s", QUOTED(name));
}

static enum call_step serve_openapi(struct call *call)
{
    static const struct asset openapi = {"openapi.json", JSON_TYPE, embedded_openapi,
                                         embedded_openapi_end};
    return respond_asset(call, &openapi);
}

const struct action console_action = {.step = serve_console};
const struct action openapi_action = {.step = serve_openapi};
