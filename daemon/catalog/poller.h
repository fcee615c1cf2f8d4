/*
 * When one table polls, who waits for that, and how the last poll went. The polls run as a job of
 * the scheduler, which hands what they build to the table's versions. Only table.c and catalog.c
 * call this, from any thread; event loops call only poller_is_awaited.
 */
#pragma once

#include "daemon/catalog/catalog.h"
#include "daemon/runtime/scheduler.h"
#include "daemon/runtime/slots.h"

/* What the pollers of all tables share. */
struct poll_context {
    struct scheduler *scheduler;
    struct slots slots;
    unsigned cores;
    atomic_uint waiting_calls; /* requests that wait for a poll: reloads, and fetches of versions */
};

struct poller;

/* The arguments outlive it. It does not poll before poller_configure. */
struct poller *poller_create(struct poll_context *context, struct versions *versions,
                             struct table_settings *settings, struct error *err);
void poller_configure(struct poller *poller, struct table_settings *settings);
/* Waits a short while for the first poll under the present settings to end. */
void poller_await_configured(struct poller *poller);
/* Cancels the poll in progress, and wakes whoever waits for one. */
void poller_stop(struct poller *poller);
/* After poller_stop: waits for the poll to end, and closes the source. */
void poller_close(struct poller *poller);
/* Takes NULL. */
void poller_free(struct poller *poller);

/* Whether readiness still waits for the first poll. */
bool poller_is_awaited(const struct poller *poller, int64_t now);

/* The first only schedules a poll. The second also waits for it, as table_reload describes. */
void poller_poll_soon(struct poller *poller);
bool poller_reload(struct poller *poller, const struct reload_request *request, struct error *err);

/* As versions_find, but a version that is unknown here makes a poll look for it first. */
struct version *poller_find_version(struct poller *poller, struct text id, struct error *err);
/* If the table is a follower: makes sure that it has the version. */
bool poller_fetch_version(struct poller *poller, struct text id, struct error *err);

/* Removes the copies of the source's data that builds keep. It waits for a build in progress. */
bool poller_erase_caches(struct poller *poller, struct error *err);

/* Sets the settings, the versions and the polls, in agreement, and zeros the rest. */
void poller_describe(struct poller *poller, struct table_status *status, struct error *fault);
