#include "client/ctl/access_log.h"
#include "client/ctl/event.h"
#include "client/ctl/lines.h"
#include "client/ctl/url_host.h"
#include "proto/json_write.h"

struct extraction {
    const struct verb_call *call;
    struct event_field field; /* without a name for raw lines */
    struct buffer repaired, unescaped, target, value, host, scratch;
    struct line_tally dirty, invalid;
};

static bool matches(struct extraction *extraction, const struct logged_request *request)
{
    if (!text_is(request->path, call_option(extraction->call, "path")))
        return false;
    const char *where;
    for (size_t i = 0; (where = call_option_at(extraction->call, "where", i)); i++) {
        const char *equals = strchr(where, '=');
        if (!query_find(request->query, text_between(where, equals), &extraction->value) ||
            !text_is(buffer_text(&extraction->value), equals + 1))
            return false;
    }
    return true;
}

static void write_name(const char *name, bool first)
{
    buffer_append_string(&output, first ? "" : ",");
    json_write_string(&output, text_of(name));
    buffer_append_byte(&output, ':');
}

static void write_label(const char *label)
{
    if (label)
        json_write_string(&output, text_of(label));
    else
        buffer_append_string(&output, "null");
}

static void write_host(struct extraction *extraction, struct text query,
                       const struct input_line *line)
{
    const struct verb_call *call = extraction->call;
    struct buffer *url = &extraction->value;
    if (!query_find(query, text_of(call_option(call, "host")), url) || url->size == 0) {
        write_label(call_option(call, "missing"));
    } else if (url_host(buffer_text(url), &extraction->host, &extraction->scratch)) {
        json_write_string(&output, buffer_text(&extraction->host));
    } else {
        write_label(call_option(call, "invalid"));
        tally_add(&extraction->invalid, line->file, line->number);
    }
}

static void write_event(struct extraction *extraction, struct text query,
                        const struct input_line *line)
{
    buffer_append_byte(&output, '{');
    size_t count = 0;
    for (const char *name; (name = call_option_at(extraction->call, "param", count)); count++) {
        write_name(name, count == 0);
        if (query_find(query, text_of(name), &extraction->value))
            json_write_string(&output, buffer_text(&extraction->value));
        else
            buffer_append_string(&output, "null");
    }
    if (call_option(extraction->call, "host")) {
        write_name("host", count == 0);
        write_host(extraction, query, line);
    }
    buffer_append_string(&output, "}\n");
}

static bool find_request(struct extraction *extraction, struct text line,
                         struct logged_request *request)
{
    struct event_field *field = &extraction->field;
    if (field->name.data) {
        if (!event_scan_dirty(line, field, &extraction->repaired) ||
            field->value.kind != SCAN_STRING)
            return false;
        line = scanned_text(&field->value, &extraction->unescaped);
    }
    return access_log_parse(line, request, &extraction->target);
}

static bool on_line(void *context, const struct input_line *line)
{
    struct extraction *extraction = context;
    struct logged_request request;
    if (!find_request(extraction, line->text, &request)) {
        if (!line_is_blank(line))
            tally_add(&extraction->dirty, line->file, line->number);
    } else if (matches(extraction, &request)) {
        write_event(extraction, request.query, line);
    }
    output.failed |= extraction->unescaped.failed || extraction->target.failed ||
                     extraction->value.failed || extraction->host.failed ||
                     extraction->scratch.failed;
    return output_flush_if_full();
}

static bool on_overlong(void *context, const struct input_line *piece, bool first)
{
    struct extraction *extraction = context;
    if (first)
        tally_add(&extraction->dirty, piece->file, piece->number);
    return true;
}

static int check_options(const struct verb_call *call)
{
    const char *text, *host = call_option(call, "host");
    for (size_t i = 0; (text = call_option_at(call, "where", i)); i++)
        if (!strchr(text, '='))
            return call_misused(call, "--where takes PARAM=VALUE");
    for (size_t i = 0; (text = call_option_at(call, "param", i)); i++)
        if (host && !strcmp(text, "host"))
            return call_misused(call, "--param host and --host would both write the field host");
    if (!host && (call_option(call, "missing") || call_option(call, "invalid")))
        return call_misused(call, "--missing and --invalid need --host");
    text = call_option(call, "path");
    if (text[0] != '/' || strchr(text, '?'))
        return call_misused(call, "--path starts with / and has no query; use --where for that");
    return EXIT_DONE;
}

static int run(const struct verb_call *call)
{
    int status = check_options(call);
    if (status)
        return status;
    struct extraction extraction = {.call = call};
    if (call_option(call, "field"))
        extraction.field = field_named(text_of(call_option(call, "field")));
    struct line_handler handler = {on_line, on_overlong, .context = &extraction};
    bool done = lines_read(call->operands, call->operand_count, &handler);
    tally_report(&extraction.dirty, "dirty line", "skipped: no request found");
    tally_report(&extraction.invalid, "request", "with an invalid URL");
    buffer_free(&extraction.repaired);
    buffer_free(&extraction.unescaped);
    buffer_free(&extraction.target);
    buffer_free(&extraction.value);
    buffer_free(&extraction.host);
    buffer_free(&extraction.scratch);
    return done ? EXIT_DONE : EXIT_FAILED;
}

static const struct verb_option options[] = {
    {"field", "NAME", .help = "the lines are JSON, with the log line in this field"},
    {"path", "PATH", "take requests for exactly this path", .required = true},
    {"where", "PARAM=VALUE", "and with exactly this parameter", .repeats = true},
    {"param", "PARAM", "copy this parameter, decoded", .repeats = true},
    {"host", "PARAM", .help = "write the host of the URL in this parameter as field host"},
    {"missing", "LABEL", .help = "the host if the parameter is absent or empty (null)"},
    {"invalid", "LABEL", .help = "the host if the URL has none, or illegal characters (null)"},
    {0},
};

const struct verb verb_extract = {
    .name = "extract",
    .operands = "[FILE...]",
    .max_operands = ANY_NUMBER,
    .summary = "Turn access-log lines into JSON events",
    .example = "lookupctl extract --path /impression --where pid=P1 --host ploc access.log.gz",
    .options = options,
    .run = run,
};
