/*
 * The tables by name, for the routes and the main thread.
 *
 * Event loops use only the calls marked "loop": those never lock, free or touch the disk. What
 * they return lasts until catalog_leave, or for as long as it is held. The rest may block, and
 * are for workers and the main thread, on a table that the caller holds.
 */
#pragma once

#include <stdalign.h>

#include "daemon/source/source.h"
#include "daemon/versions/versions.h"
#include "proto/query/misses.h"

struct catalog;
struct table;
struct trial;

enum { LATENCY_BUCKETS = 12, TABLE_LANES = 2 };

/* One loop's share of a table's traffic, on cache lines of its own. The routes do the counting. */
struct traffic {
    alignas(64) atomic_uint_fast64_t keys;
    atomic_uint_fast64_t misses;
    atomic_uint_fast64_t unreadable_keys;
    atomic_uint_fast64_t nanoseconds;
    atomic_uint_fast64_t requests[LATENCY_BUCKETS];
};

struct traffic_totals {
    uint64_t keys;
    uint64_t misses;
    uint64_t unreadable_keys;
    uint64_t nanoseconds;
    uint64_t requests[LATENCY_BUCKETS];
};

enum table_state { STATE_LOADING, STATE_READY, STATE_STALE, STATE_FAILED };

struct load_progress {
    bool running;
    uint64_t files_done;
    uint64_t files;
    uint64_t bytes_done; /* as stored */
    uint64_t bytes;      /* 0 if not known */
    uint64_t lines;
    double seconds;
};

/* A moment of 0, or empty text, means none. */
struct table_status {
    struct table_settings *settings; /* held */
    char *source;                    /* without secrets */
    bool defined_over_http;
    enum table_state state;
    struct error error; /* ERROR_NONE if there is none */
    struct versions_status versions;
    struct traffic_totals traffic;

    int64_t checked_at; /* the end of the last poll */
    int64_t good_poll_at;
    int64_t polling_since; /* the start of the poll in progress */
    uint64_t failures;
    char held[VERSION_ID_SIZE]; /* the version that a guard holds back */
    char waiting[WAITING_SIZE]; /* why newer data is not served */
    int64_t waiting_since;
    char selected[WAITING_SIZE];     /* the newest file or folder that `select` chose */
    char published[VERSION_ID_SIZE]; /* the version that the `publish` place gives its followers */
    bool pinned_by_publisher;        /* `versions.pinned` is the pin of the table that it follows */
    struct load_progress progress;
};

/* Takes the state directory, serves its snapshots and starts polling. Holds `settings`. */
struct catalog *catalog_open(struct settings *settings, struct error *err);

/* Applies a new config, or changes nothing. `threads` and `state_dir` stay as they were. */
bool catalog_configure(struct catalog *catalog, struct settings *settings, struct error *err);

/* Cancels loads and wakes every call that waits for one. Lookups go on. */
void catalog_stop(struct catalog *catalog);

/* Set from then on, for other work that should end with the loads. */
const atomic_bool *catalog_stopping(const struct catalog *catalog);

/* Once the loops and workers have ended. Lets snapshots in progress finish. */
void catalog_close(struct catalog *catalog);

/* Loop. `loop` is below the `threads` setting. The pair does not nest. */
void catalog_enter(struct catalog *catalog, unsigned loop);
void catalog_leave(struct catalog *catalog, unsigned loop);

/* Loop, between enter and leave. */
struct settings *catalog_settings(const struct catalog *catalog);
struct table *catalog_find(const struct catalog *catalog, struct text name);
bool catalog_ready(const struct catalog *catalog, const struct grant *grant);

/* Loop or any thread. The last release leaves the freeing to another thread. */
struct table *table_hold(struct table *table);
void table_release(struct table *table);
struct traffic *table_traffic(struct table *table, unsigned loop);
struct miss_sample *table_misses(struct table *table);
/* For its queries on workers, so that a table on a slow disk leaves threads to the others. */
struct lane *table_lanes(struct table *table);
/* For what needs no poll: the serving version, one of the past, and the timeline. */
struct versions *table_versions(const struct table *table);

/* A held table, or NULL. */
struct table *catalog_hold_table(struct catalog *catalog, struct text name);

/* Counts lookups that a client has made in its own process. */
void table_add_local_traffic(struct table *table, const uint64_t counts[SHARE_COUNTS]);

/* A held version, or ERROR_VERSION_GONE, or ERROR_TABLE_NOT_READY while a poll may bring it. */
struct version *table_version_by_id(struct table *table, struct text id, struct error *err);

bool table_status(struct table *table, struct table_status *status, struct error *err);
void table_status_release(struct table_status *status);

/* Those of the tables that the grant covers, in name order. */
bool catalog_statuses(struct catalog *catalog, const struct grant *grant,
                      struct table_status **statuses, size_t *count, struct error *err);
void catalog_statuses_free(struct table_status *statuses, size_t count);

/* Visits each table defined over HTTP whose definition is damaged, or ruled out by the config.
 * The visitor runs under the catalog's lock. */
typedef void unserved_visitor(void *context, const char *name, const struct error *fault);
void catalog_visit_unserved(struct catalog *catalog, const struct grant *grant,
                            unserved_visitor *visit, void *context);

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
bool catalog_drop(struct catalog *catalog, struct text name, struct error *err);

struct definition_request {
    const char *name;
    struct text json;
    /* Where one of these does not hold, the error is ERROR_PRECONDITION_FAILED. */
    bool must_be_new;
    struct text replaces; /* the definition that is stored now; any if `data` is NULL */
};

/* Gives the table, held, once its first poll has ended or taken a second: a small table then
 * answers at once. For this and the next two, a table from the config file is ERROR_CONFLICT. */
struct table *catalog_define(struct catalog *catalog, const struct definition_request *request,
                             bool *created, struct error *err);
/* Whether the name and the conditions would allow that now. */
bool catalog_may_define(struct catalog *catalog, const struct definition_request *request,
                        struct error *err);
/* Appends the definition as it was sent, secrets and all. */
bool catalog_definition(struct catalog *catalog, struct text name, struct buffer *out,
                        struct error *err);

/* Runs a trial inside the state directory. */
bool catalog_try(struct catalog *catalog, struct trial *trial, struct error *err);

/* The one error for a table that does not exist and for one that a token does not cover. */
bool catalog_refuse_unknown(struct text name, struct error *err);
