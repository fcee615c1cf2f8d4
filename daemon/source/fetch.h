/* What drivers share, on the fetching thread: waiting, settling and handing files to the sink. */
#pragma once

#include "daemon/runtime/cancel.h"
#include "daemon/source/scheme.h"

/* How long anything blocks before it looks at `cancelled` again. */
enum { CANCEL_CHECK_MS = 100 };

/* Fails as check_cancelled does. */
bool fetch_sleep(const atomic_bool *cancelled, int64_t ms, struct error *err);

/* Since when a changed source has been in its present state. All zeros: no change was seen. */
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
 * Runs `attempt`, and repeats it a few times if it fails with ERROR_SOURCE_CHANGED. If the fetch is
 * urgent or the table has nothing to serve, it also sleeps through a short `settle` and tries
 * again.
 */
enum fetch_result fetch_with_retries(struct source *source, struct fetch *fetch,
                                     enum fetch_result (*attempt)(struct source *, struct fetch *,
                                                                  struct error *),
                                     struct error *err);

/* Wraps the calls to the sink. Each returns false when delivery must stop. */
struct delivery {
    struct fetch *fetch;
    /* If these are set, the driver reads the files of `listed`, but the sink is told of the file
     * at the same place in `told`. */
    const struct source_plan *listed;
    const struct source_plan *told;
    bool refused; /* the sink failed */
    bool enough;  /* the sink is full, which is no error */
};

bool delivery_begin(struct delivery *delivery, const struct source_plan *plan, struct error *err);
bool delivery_can_skip(struct delivery *delivery, const struct source_file *file);
bool delivery_open(struct delivery *delivery, const struct source_file *file, struct error *err);
bool delivery_bytes(struct delivery *delivery, struct text bytes, struct error *err);
bool delivery_close(struct delivery *delivery, struct error *err);

/* Gives the fetch a copy of `cursor` if the sink took the files or refused them. */
enum fetch_result delivery_conclude(struct delivery *delivery, bool delivered, const char *cursor,
                                    struct error *err);
