/* What the schemes share while they fetch: waiting, settling and handing files to the sink. */
#pragma once

#include "daemon/source/scheme.h"

/* How long anything blocks before it looks at `cancelled` again. */
enum { CANCEL_CHECK_MS = 100 };

/* Both fail with ERROR_CANCELLED. `cancelled` may be NULL. */
bool fetch_check_cancelled(const atomic_bool *cancelled, struct error *err);
bool fetch_sleep(const atomic_bool *cancelled, int64_t ms, struct error *err);

/* Since when a changed source has looked as it does now. All zeros has seen nothing. */
struct settling {
    struct digest state;
    int64_t since;
};

/* The first member of each driver's own struct. */
struct source {
    const struct source_driver *driver;
    const struct source_options *options;
    struct settling settling;
};

bool fetch_knows_cursor(const struct fetch *fetch, const char *cursor);

/*
 * Whether the source has been in `state` for `settle_ms`. `age_ms` is how long its timestamps show
 * that it has. If not, fills in the fetch's `waiting` and `look_again_ms`.
 */
bool source_has_settled(struct source *source, struct digest state, int64_t settle_ms,
                        int64_t age_ms, struct fetch *fetch);

/*
 * Runs `attempt` until its result stands: again, a few times, after ERROR_SOURCE_CHANGED, and
 * after sitting out a short `settle` if the fetch is urgent or the table has nothing to serve.
 */
enum fetch_result fetch_with_retries(struct source *source, struct fetch *fetch,
                                     enum fetch_result (*attempt)(struct source *, struct fetch *,
                                                                  struct error *),
                                     struct error *err);

/* The calls to the sink. Each is false when delivery must stop, and the flags say if the sink
 * is why. */
struct delivery {
    struct fetch *fetch;
    bool refused;
    bool enough; /* no error */
};

bool delivery_begin(struct delivery *delivery, const struct source_plan *plan, struct error *err);
bool delivery_can_skip(struct delivery *delivery, const struct source_file *file);
bool delivery_open(struct delivery *delivery, const struct source_file *file, struct error *err);
bool delivery_bytes(struct delivery *delivery, struct text bytes, struct error *err);
bool delivery_close(struct delivery *delivery, struct error *err);

/* Leaves a copy of `mark` with the fetch if the sink took the files or refused them. */
enum fetch_result delivery_conclude(struct delivery *delivery, bool delivered, const char *cursor,
                                    struct error *err);
