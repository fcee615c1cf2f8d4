/* Which version a daemon served when. All zeros is a timeline that has not been fetched. */
#pragma once

#include "client/ctl/remote.h"
#include "proto/json_scan.h"

/* How far the daemon's clock may be from ours. */
enum { CLOCK_SKEW_MS = 60000 };

struct timeline_period {
    int64_t from, until; /* the newest lasts until INT64_MAX */
    char version[LOOKUP_VERSION_SIZE];
    int64_t confirmed; /* the daemon has said that the version still served at this moment */
};

struct ctl_timeline {
    struct timeline_period *periods; /* newest first */
    size_t count;
    int64_t fetched_at;
};

/* Fetches it again unless it is known up to `moment`. Reports a failure. */
bool timeline_cover(struct ctl_timeline *timeline, struct ctl_remote *remote, const char *table,
                    int64_t moment);

/* The period that holds `moment`, or NULL if that is before the oldest. */
struct timeline_period *timeline_find(const struct ctl_timeline *timeline, int64_t moment);

void timeline_free(struct ctl_timeline *timeline);

/* RFC 3339 and its like, or epoch seconds or milliseconds, bare or in quotes. */
bool event_time_parse(const struct scanned *value, int64_t *moment);
