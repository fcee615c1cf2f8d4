/* The mark is "DIGEST READ_AT WRITERS_END": the members of struct state. */
#include "daemon/source/postgresql/change.h"

#include <inttypes.h>
#include <stdlib.h>

#include "proto/timestamp.h"

struct state {
    char digest[DIGEST_HEX_SIZE]; /* of the place, `change_query` and its result */
    int64_t read_at;
    /* Above the ids of the transactions that were writing when the rows were read; 0 for none. */
    int64_t writers_end;
};

/* Every transaction that is writing has an id from `oldest` to below `end`. */
struct writers {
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

static bool read_digest(struct session *session, char hex[DIGEST_HEX_SIZE], struct error *err)
{
    const char *query = session->options->change_query;
    struct digest sum = {0};
    if (!session_query(session, query, add_row, &sum, err))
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
    struct writers *writers = context;
    char *rest;
    (void)err;
    writers->oldest = strtoll(snapshot.data, &rest, 10);
    writers->end = strtoll(rest + (*rest == ':'), NULL, 10);
    return true;
}

static bool has_digest(const char *mark, struct state *known, const char *digest)
{
    if (!mark || !text_starts_with(text_of(mark), digest))
        return false;
    char *rest;
    known->read_at = strtoll(mark + strlen(digest), &rest, 10);
    known->writers_end = strtoll(rest, NULL, 10);
    return true;
}

bool change_find(struct session *session, struct fetch *fetch, bool *changed, struct error *err)
{
    struct state now = {.read_at = timestamp_now()};
    struct state known;
    struct writers writers = {0};
    if (!read_digest(session, now.digest, err) ||
        !session_run(session, "SELECT txid_current_snapshot()", take_snapshot, &writers, err))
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
    struct buffer mark = {0};
    buffer_printf(&mark, "%s %" PRId64 " %" PRId64, now.digest, now.read_at, now.writers_end);
    return (fetch->cursor = buffer_detach(&mark)) || error_no_memory(err);
}
