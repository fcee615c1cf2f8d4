/* Fetches the rows of a query, as JSON lines. The server writes the JSON, so every type comes as
 * its users know it. Each poll has its own connection and one read-only transaction. */
#include <inttypes.h>
#include <stdlib.h>

#include "daemon/source/fetch.h"
#include "daemon/source/postgresql/session.h"
#include "daemon/source/postgresql/target.h"
#include "proto/timestamp.h"

enum { DELIVERY_SIZE = 128 << 10 };

struct row_delivery {
    struct source_sink *sink;
    struct buffer lines;
    struct digest sum; /* of the rows' digests, so their order does not count */
};

static const char *const preparations[] = {
    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
    /* Every daemon must spell a value alike, whatever its role's settings. */
    "SELECT set_config('TimeZone', 'UTC', true), set_config('IntervalStyle', 'iso_8601', true), "
    "set_config('extra_float_digits', '1', true), set_config('bytea_output', 'hex', true)",
    /* Otherwise a scan may start where another one is, and `last` would keep other rows. */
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

/* With a `change_query`, the cursor is these three, separated by spaces. */
struct change_cursor {
    char digest[DIGEST_HEX_SIZE]; /* of the source's identity, `change_query` and its result */
    int64_t read_at;
    /* Above the ids of the transactions that were writing when the rows were read; 0 for none. */
    int64_t writers_end;
};

/* Every transaction that is writing has an id from `oldest` to below `end`. */
struct pg_writers {
    int64_t oldest;
    int64_t end;
};

/* A sum, so that the order of the rows does not count. */
static bool add_row(void *context, struct text row, struct error *err)
{
    struct digest *sum = context;
    struct digest digest = digest_of(row);
    (void)err;
    sum->high += digest.high;
    sum->low += digest.low;
    return true;
}

static bool read_digest(struct pg_session *session, char hex[DIGEST_HEX_SIZE], struct error *err)
{
    const char *query = session->options->change_query;
    struct digest sum = {0};
    if (!pg_session_query(session, query, add_row, &sum, err))
        return error_wrap(err, "change_query");
    struct buffer asked = {0};
    bool done = source_identify(session->options, &asked, err);
    buffer_append_string(&asked, query);
    digest_hex(hex, digest_chain(digest_of(buffer_text(&asked)), sum));
    done = done && (!asked.failed || error_no_memory(err));
    buffer_free(&asked);
    return done;
}

/* A snapshot is spelled "XMIN:XMAX:ID,ID", and libpq ends it with a NUL. */
static bool take_snapshot(void *context, struct text snapshot, struct error *err)
{
    struct pg_writers *writers = context;
    char *rest;
    (void)err;
    writers->oldest = strtoll(snapshot.data, &rest, 10);
    writers->end = strtoll(rest + (*rest == ':'), NULL, 10);
    return true;
}

static bool has_digest(const char *cursor, struct change_cursor *known, const char *digest)
{
    if (!cursor || !text_starts_with(text_of(cursor), digest))
        return false;
    char *rest;
    known->read_at = strtoll(cursor + strlen(digest), &rest, 10);
    known->writers_end = strtoll(rest, NULL, 10);
    return true;
}

/*
 * Whether the query has to be run again; sets the fetch's cursor. `change_query` does not decide
 * alone: one that compares times misses a transaction which commits after a later one, and some
 * miss a kind of change, such as deletions.
 */
static bool detect_change(struct pg_session *session, struct fetch *fetch, bool *changed,
                          struct error *err)
{
    struct change_cursor now = {.read_at = timestamp_now()};
    struct change_cursor known;
    struct pg_writers writers = {0};
    if (!read_digest(session, now.digest, err) ||
        !pg_session_run(session, "SELECT txid_current_snapshot()", take_snapshot, &writers, err))
        return false;
    *changed = !has_digest(fetch->known_cursor, &known, now.digest);
    if (*changed) {
        now.writers_end = writers.oldest < writers.end ? writers.end : 0;
    } else {
        /* Newer writers are not waited for, or a busy server would have every poll read all. */
        int64_t longest = session->options->reread_after_ms;
        now.writers_end = writers.oldest < known.writers_end ? known.writers_end : 0;
        *changed = now.writers_end != known.writers_end ||
                   (longest >= 0 && llabs(now.read_at - known.read_at) >= longest);
    }
    struct buffer cursor = {0};
    buffer_printf(&cursor, "%s %" PRId64 " %" PRId64, now.digest, now.read_at, now.writers_end);
    return (fetch->cursor = buffer_detach(&cursor)) || error_no_memory(err);
}

static bool deliver(struct row_delivery *result, struct error *err)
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
    struct row_delivery *result = context;
    add_row(&result->sum, row, err);
    buffer_append_text(&result->lines, row);
    buffer_append_byte(&result->lines, '\n');
    return result->lines.size < DELIVERY_SIZE || deliver(result, err);
}

static bool read_rows(struct pg_session *session, struct fetch *fetch, struct error *err)
{
    struct source_sink *sink = fetch->sink;
    struct source_file file = {.name = "the query's result", .stamp = ""};
    struct source_plan plan = {.files = &file, .count = 1};
    struct row_delivery rows = {.sink = sink};
    bool done = sink->begin(sink, &plan, err) && sink->open_file(sink, &file, err) &&
                pg_session_query(session, session->options->query, take_row, &rows, err) &&
                deliver(&rows, err) && sink->close_file(sink, err) != FLOW_FAILED;
    buffer_free(&rows.lines);
    if (done && !fetch->cursor)
        fetch->cursor = strdup(digest_hex((char[DIGEST_HEX_SIZE]){0}, rows.sum));
    return done && (fetch->cursor || error_no_memory(err));
}

static enum fetch_result fetch_in(struct pg_session *session, struct fetch *fetch,
                                  struct error *err)
{
    if (!pg_session_connect(session, err))
        return FETCH_FAILED;
    for (size_t i = 0; i < COUNT_OF(preparations); i++)
        if (!pg_session_run(session, preparations[i], NULL, NULL, err))
            return FETCH_FAILED;
    bool changed = true;
    if (session->options->change_query && !detect_change(session, fetch, &changed, err))
        return FETCH_FAILED;
    if (!changed)
        return FETCH_UNCHANGED;
    return read_rows(session, fetch, err) ? FETCH_DONE : FETCH_FAILED;
}

static enum fetch_result fetch_rows(struct source *source, struct fetch *fetch, struct error *err)
{
    struct pg_session session = {source->options, fetch->cancelled, NULL};
    enum fetch_result result = fetch_in(&session, fetch, err);
    pg_session_close(&session);
    return result;
}

const struct source_driver postgresql_driver = {
    .size = sizeof(struct source),
    .check = check,
    .identify = target_identify,
    .fetch = fetch_rows,
};
