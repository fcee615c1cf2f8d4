/* What the catalog reports of a table. A moment of 0, or empty text, means none. */
#pragma once

#include <stdalign.h>

#include "daemon/source/source.h"
#include "daemon/versions/versions.h"

enum { LATENCY_BUCKETS = 12 };

/* One loop's share of a table's traffic, on cache lines of its own. The routes do the counting. */
struct traffic {
    alignas(64) atomic_uint_fast64_t keys;
    atomic_uint_fast64_t misses;
    atomic_uint_fast64_t nanoseconds;
    atomic_uint_fast64_t requests[LATENCY_BUCKETS];
};

struct traffic_totals {
    uint64_t keys;
    uint64_t misses;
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
    struct load_progress progress;
};

/* Releases what the status holds. An array of them is then freed with free(). */
void table_status_release(struct table_status *status);
