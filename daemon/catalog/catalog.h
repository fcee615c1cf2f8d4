/*
 * The tables by name, for the routes and the main thread.
 *
 * Event loops use only the calls marked "loop": those never lock, free or touch the disk. What
 * they return lasts until catalog_leave, or for as long as it is held. The rest may block, and
 * are for workers and the main thread, on a table that the caller holds.
 */
#pragma once

#include "daemon/catalog/status.h"

struct catalog;
struct table;

/* Takes the state directory, serves its snapshots and starts polling. Holds `settings`. */
struct catalog *catalog_open(struct settings *settings, struct error *err);

/* Applies a new config, or changes nothing. `threads` and `state_dir` stay as they were. */
bool catalog_configure(struct catalog *catalog, struct settings *settings, struct error *err);

/* Cancels loads and wakes every call that waits for one. Lookups go on. */
void catalog_stop(struct catalog *catalog);

/* Once the loops and workers have ended. Lets snapshots in progress finish. */
void catalog_close(struct catalog *catalog);

/* Loop. `loop` is below the `threads` setting. The pair does not nest. */
void catalog_enter(struct catalog *catalog, unsigned loop);
void catalog_leave(struct catalog *catalog, unsigned loop);

/* Loop, between enter and leave. */
const struct settings *catalog_settings(const struct catalog *catalog);
struct table *catalog_find(const struct catalog *catalog, struct text name);
bool catalog_ready(const struct catalog *catalog);

/* Loop or any thread. The last release leaves the freeing to another thread. */
struct table *table_hold(struct table *table);
void table_release(struct table *table);
struct traffic *table_traffic(struct table *table, unsigned loop);
/* For what needs no poll: the serving version, one of the past, and the timeline. */
struct versions *table_versions(const struct table *table);

/* A held version, or ERROR_VERSION_GONE, or ERROR_TABLE_NOT_READY while a poll may bring it. */
struct version *table_version_by_id(struct table *table, struct text id, struct error *err);

/* Each is for the caller to free: see status.h. Tables come in name order. */
bool table_status(struct table *table, struct table_status *status, struct error *err);
bool catalog_statuses(struct catalog *catalog, struct table_status **statuses, size_t *count,
                      struct error *err);

struct reload_request {
    bool force;
    const char *version; /* with `force`: accept only this one, else ERROR_CONFLICT */
    bool clean;
};

/* Returns when a poll that began after the call has ended. How that went is in the status. */
bool table_reload(struct table *table, const struct reload_request *request, struct error *err);

/* These are durable when they return. */
bool table_pin(struct table *table, struct text id, struct error *err);
bool table_unpin(struct table *table, struct error *err);
bool table_erase_history(struct table *table, struct error *err);
/* Gives the table, held, once its first poll has ended or taken a second: a small table then
 * answers at once. A table from the config file is ERROR_CONFLICT. */
struct table *catalog_define(struct catalog *catalog, const char *name, struct text definition,
                             bool *created, struct error *err);
bool catalog_drop(struct catalog *catalog, struct text name, struct error *err);
