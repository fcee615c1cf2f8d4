/*
 * postgresql://: the rows of a query, as JSON lines. The server writes the JSON, so every type
 * comes as its users know it. Each poll has its own connection and one read-only snapshot.
 */
#include <ctype.h>
#include <stdlib.h>

#include "daemon/source/postgresql/session.h"
#include "daemon/source/postgresql/target.h"
#include "daemon/source/schemes.h"
#include "proto/buffer.h"

enum { DELIVERY_SIZE = 128 << 10 };

struct postgresql_source {
    struct source source;
    const struct source_options *options;
};

struct result {
    struct source_sink *sink; /* NULL: only the digest is wanted */
    struct buffer lines;
    struct digest sum; /* of the rows' digests, so their order does not count */
};

static const char *const preparations[] = {
    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
    /* Every daemon must spell a value alike, whatever its role's settings. */
    "SELECT set_config('TimeZone', 'UTC', true), set_config('IntervalStyle', 'iso_8601', true), "
    "set_config('extra_float_digits', '1', true), set_config('bytea_output', 'hex', true)",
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
    if (!result->sink)
        return true;
    buffer_append_text(&result->lines, row);
    buffer_append_byte(&result->lines, '\n');
    return result->lines.size < DELIVERY_SIZE || deliver(result, err);
}

static bool run_query(struct session *session, const char *query, struct result *result,
                      struct error *err)
{
    size_t size = strlen(query);
    while (size && (query[size - 1] == ';' || isspace((unsigned char)query[size - 1])))
        size--;
    struct buffer statement = {0};
    /* The line break ends a comment that closes the query. */
    buffer_printf(&statement, "SELECT row_to_json(lookupd_row.*) FROM (%.*s\n) lookupd_row",
                  (int)size, query);
    bool done = buffer_string(&statement)
                    ? session_run(session, statement.data, take_row, result, err)
                    : error_no_memory(err);
    buffer_free(&statement);
    return done;
}

static bool set_mark(struct fetch *fetch, struct digest digest, struct error *err)
{
    char hex[DIGEST_HEX_SIZE];
    fetch->mark = strdup(digest_hex(hex, digest));
    return fetch->mark || error_no_memory(err);
}

static bool read_change(struct session *session, struct fetch *fetch, struct error *err)
{
    const char *query = session->options->change_query;
    struct result change = {0};
    if (!run_query(session, query, &change, err))
        return error_wrap(err, "change_query");
    return set_mark(fetch, digest_chain(digest_of(text_of(query)), change.sum), err);
}

static bool read_rows(struct session *session, struct fetch *fetch, struct error *err)
{
    struct source_sink *sink = fetch->sink;
    struct source_file file = {.name = "the query's result", .stamp = ""};
    struct source_plan plan = {&file, 1, false};
    struct result rows = {.sink = sink};
    bool done = sink->begin(sink, &plan, err) && sink->open_file(sink, &file, err) &&
                run_query(session, session->options->query, &rows, err) && deliver(&rows, err) &&
                sink->close_file(sink, err) != FLOW_FAILED;
    buffer_free(&rows.lines);
    fetch->has_content_id = true;
    fetch->content_id = rows.sum;
    return done && (fetch->mark || set_mark(fetch, rows.sum, err));
}

static enum fetch_result fetch_in(struct session *session, struct fetch *fetch, struct error *err)
{
    if (!session_connect(session, err))
        return FETCH_FAILED;
    for (size_t i = 0; i < COUNT_OF(preparations); i++)
        if (!session_run(session, preparations[i], NULL, NULL, err))
            return FETCH_FAILED;
    if (session->options->change_query) {
        if (!read_change(session, fetch, err))
            return FETCH_FAILED;
        if (fetch->known_mark && strcmp(fetch->known_mark, fetch->mark) == 0)
            return FETCH_UNCHANGED;
    }
    if (!read_rows(session, fetch, err))
        return FETCH_FAILED;
    /* Only for the server's log, which notes a connection that ends inside a transaction. */
    session_run(session, "ROLLBACK", NULL, NULL, &(struct error){0});
    return FETCH_DONE;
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
