/*
 * postgresql://: the rows of a query, as JSON lines. The server writes the JSON, so every type
 * comes as its users know it. Each poll has its own connection and one read-only snapshot.
 */
#include <stdlib.h>

#include "daemon/source/postgresql/change.h"
#include "daemon/source/postgresql/target.h"
#include "daemon/source/schemes.h"
#include "proto/buffer.h"

enum { DELIVERY_SIZE = 128 << 10 };

struct postgresql_source {
    struct source source;
    const struct source_options *options;
};

struct result {
    struct source_sink *sink;
    struct buffer lines;
    struct digest sum; /* of the rows' digests, so their order does not count */
};

static const char *const preparations[] = {
    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
    /* Every daemon must spell a value alike, whatever its role's settings. */
    "SELECT set_config('TimeZone', 'UTC', true), set_config('IntervalStyle', 'iso_8601', true), "
    "set_config('extra_float_digits', '1', true), set_config('bytea_output', 'hex', true)",
    /* Else a scan of a large table joins another in its middle, and `last` picks other rows. */
    "SET LOCAL synchronize_seqscans = off",
    /* So that the server drops a query whose load was given up, where it can. */
    "SELECT set_config(name, '1s', true) FROM pg_settings "
    "WHERE name = 'client_connection_check_interval' AND version() ILIKE '%linux%'",
};

/* An @ may end the user and password, or stand in a parameter's value, but not seem to do both. */
static bool has_stray_at(const char *url)
{
    const char *start = strstr(url, "://") + strlen("://");
    const char *rest = start + strcspn(start, "@/");
    if (*rest == '@') {
        const char *query = start + strcspn(start, "@?");
        if (query[strcspn(query, "@=")] == '=')
            return true;
        rest++;
    }
    rest += strcspn(rest, "@?");
    return rest[strcspn(rest, "@=")] == '@';
}

static bool check(const struct source_options *options, struct error *err)
{
    if (!options->query)
        return error_set(err, ERROR_BAD_CONFIG, "a postgresql:// source needs `query`");
    /* libpq would take part of such a password for a host or port, and print it in its errors. */
    PQconninfoOption *parsed =
        has_stray_at(options->url) ? NULL : PQconninfoParse(options->url, NULL);
    PQconninfoFree(parsed);
    return parsed || error_set(err, ERROR_BAD_CONFIG,
                               "expected postgresql://USER@HOST:PORT/DATABASE?PARAMETER=VALUE; "
                               "percent-encode a password, or use `password_file`");
}

static bool deliver(struct result *result, struct error *err)
{
    if (result->lines.failed)
        return error_no_memory(err);
    enum source_flow flow = result->sink->bytes(result->sink, buffer_text(&result->lines), err);
    buffer_clear(&result->lines);
    /* Without an ORDER BY, the first rows are no defined table. */
    if (flow == FLOW_ENOUGH)
        return error_set(err, ERROR_BAD_CONFIG, "in place of `max_lines`, give the query a LIMIT");
    return flow == FLOW_MORE;
}

static bool take_row(void *context, struct text row, struct error *err)
{
    struct result *result = context;
    struct digest digest = digest_of(row);
    result->sum.high += digest.high;
    result->sum.low += digest.low;
    buffer_append_text(&result->lines, row);
    buffer_append_byte(&result->lines, '\n');
    return result->lines.size < DELIVERY_SIZE || deliver(result, err);
}

static bool set_mark(struct fetch *fetch, struct digest digest, struct error *err)
{
    char hex[DIGEST_HEX_SIZE];
    fetch->cursor = strdup(digest_hex(hex, digest));
    return fetch->cursor || error_no_memory(err);
}

static bool read_rows(struct session *session, struct fetch *fetch, struct error *err)
{
    struct source_sink *sink = fetch->sink;
    struct source_file file = {.name = "the query's result", .stamp = ""};
    struct source_plan plan = {&file, 1, false};
    struct result rows = {.sink = sink};
    bool done = sink->begin(sink, &plan, err) && sink->open_file(sink, &file, err) &&
                session_query(session, session->options->query, take_row, &rows, err) &&
                deliver(&rows, err) && sink->close_file(sink, err) != FLOW_FAILED;
    buffer_free(&rows.lines);
    return done && (fetch->cursor || set_mark(fetch, rows.sum, err));
}

static enum fetch_result fetch_in(struct session *session, struct fetch *fetch, struct error *err)
{
    if (!session_connect(session, err))
        return FETCH_FAILED;
    for (size_t i = 0; i < COUNT_OF(preparations); i++)
        if (!session_run(session, preparations[i], NULL, NULL, err))
            return FETCH_FAILED;
    bool changed = true;
    if (session->options->change_query && !change_find(session, fetch, &changed, err))
        return FETCH_FAILED;
    if (!changed)
        return FETCH_UNCHANGED;
    return read_rows(session, fetch, err) ? FETCH_DONE : FETCH_FAILED;
}

static enum fetch_result fetch_rows(struct source *source, struct fetch *fetch, struct error *err)
{
    struct session session = {((struct postgresql_source *)source)->options, fetch->cancelled,
                              NULL};
    enum fetch_result result = fetch_in(&session, fetch, err);
    session_close(&session);
    return result;
}

static struct source *open_source(const struct source_options *options, struct error *err)
{
    struct postgresql_source *source = malloc(sizeof *source);
    if (!source) {
        (void)error_no_memory(err);
        return NULL;
    }
    *source = (struct postgresql_source){{&postgresql_scheme}, options};
    return &source->source;
}

static void close_source(struct source *source)
{
    free(source);
}

const struct source_scheme postgresql_scheme = {
    .check = check,
    .identify = target_identify,
    .open = open_source,
    .fetch = fetch_rows,
    .close = close_source,
};
