#include "daemon/source/fetch.h"

#include <poll.h>
#include <stdio.h>

#include "proto/timestamp.h"

enum {
    MAX_ATTEMPTS = 3,
    URGENT_PATIENCE_MS = 5000,
    /* Lookups wait for a table's first poll, but are refused once that has ended without data. */
    FIRST_LOAD_PATIENCE_MS = 1000,
    AFTER_CHANGE_MS = 1000,
};

bool fetch_sleep(const atomic_bool *cancelled, int64_t ms, struct error *err)
{
    int64_t until = monotonic_ms() + ms;
    while (check_cancelled(cancelled, err)) {
        int64_t left = until - monotonic_ms();
        if (left <= 0)
            return true;
        poll(NULL, 0, left < CANCEL_CHECK_MS ? (int)left : CANCEL_CHECK_MS);
    }
    return false;
}

bool source_has_settled(struct source *source, struct digest state, int64_t settle_ms,
                        int64_t age_ms, struct fetch *fetch)
{
    struct settling *settling = &source->settling;
    int64_t now = monotonic_ms();
    if (!digest_equal(settling->state, state))
        *settling = (struct settling){state, now};
    int64_t watched_ms = now - settling->since;
    int64_t still_ms = watched_ms > age_ms ? watched_ms : age_ms;
    if (still_ms >= settle_ms)
        return true;
    fetch->look_again_ms = settle_ms - still_ms;
    (void)snprintf(fetch->waiting, sizeof(fetch->waiting),
                   "the source has changed, and loads once it has stood still for %gs (`settle`)",
                   (double)settle_ms / 1000);
    return false;
}

bool fetch_knows_cursor(const struct fetch *fetch, const char *cursor)
{
    return fetch->known_cursor && strcmp(fetch->known_cursor, cursor) == 0;
}

enum fetch_result fetch_with_retries(struct source *source, struct fetch *fetch,
                                     enum fetch_result (*attempt)(struct source *, struct fetch *,
                                                                  struct error *),
                                     struct error *err)
{
    int64_t patience_ms = fetch->replacing ? 0 : FIRST_LOAD_PATIENCE_MS;
    if (fetch->urgent)
        patience_ms = URGENT_PATIENCE_MS;
    for (unsigned changes = 0;;) {
        enum fetch_result result = attempt(source, fetch, err);
        int64_t wait_ms = fetch->look_again_ms;
        if (result == FETCH_FAILED && err->code == ERROR_SOURCE_CHANGED && !fetch->cursor) {
            if (++changes == MAX_ATTEMPTS) {
                fetch->look_again_ms = AFTER_CHANGE_MS;
                return result;
            }
        } else if (result != FETCH_WAITING || wait_ms == 0 || wait_ms > patience_ms) {
            return result;
        }
        patience_ms -= wait_ms;
        fetch->look_again_ms = 0;
        fetch->waiting[0] = '\0';
        if (!fetch_sleep(fetch->cancelled, wait_ms, err))
            return FETCH_FAILED;
    }
}

static bool note_flow(struct delivery *delivery, enum source_flow flow)
{
    delivery->refused = flow == FLOW_FAILED;
    delivery->enough = flow == FLOW_ENOUGH;
    return flow == FLOW_MORE;
}

bool delivery_begin(struct delivery *delivery, const struct source_plan *plan, struct error *err)
{
    struct source_sink *sink = delivery->fetch->sink;
    return note_flow(delivery, sink->begin(sink, plan, err) ? FLOW_MORE : FLOW_FAILED);
}

static const struct source_file *as_told(const struct delivery *delivery,
                                         const struct source_file *file)
{
    return delivery->told ? &delivery->told->files[file - delivery->listed->files] : file;
}

bool delivery_can_skip(struct delivery *delivery, const struct source_file *file)
{
    struct source_sink *sink = delivery->fetch->sink;
    return sink->already_has && sink->already_has(sink, as_told(delivery, file));
}

bool delivery_open(struct delivery *delivery, const struct source_file *file, struct error *err)
{
    struct source_sink *sink = delivery->fetch->sink;
    return check_cancelled(delivery->fetch->cancelled, err) &&
           note_flow(delivery,
                     sink->open_file(sink, as_told(delivery, file), err) ? FLOW_MORE : FLOW_FAILED);
}

bool delivery_bytes(struct delivery *delivery, struct text bytes, struct error *err)
{
    struct source_sink *sink = delivery->fetch->sink;
    return check_cancelled(delivery->fetch->cancelled, err) &&
           (bytes.size == 0 || note_flow(delivery, sink->bytes(sink, bytes, err)));
}

bool delivery_close(struct delivery *delivery, struct error *err)
{
    struct source_sink *sink = delivery->fetch->sink;
    return note_flow(delivery, sink->close_file(sink, err));
}

enum fetch_result delivery_conclude(struct delivery *delivery, bool delivered, const char *cursor,
                                    struct error *err)
{
    bool done = delivered || delivery->enough;
    if (done || delivery->refused)
        delivery->fetch->cursor = strdup(cursor);
    if (done && !delivery->fetch->cursor)
        done = error_no_memory(err);
    return done ? FETCH_DONE : FETCH_FAILED;
}
