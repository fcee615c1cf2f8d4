/*
 * One table: its versions, the poller that brings it new ones, and its traffic counters. It has no
 * lock of its own. The calls here are for catalog.c, under its `editing` lock.
 */
#pragma once

#include "daemon/catalog/poller.h"
#include "daemon/fleet/publisher.h"
#include "daemon/runtime/lane.h"

struct table {
    struct versions *versions;
    struct poller *poller;
    struct publisher *publisher;
    struct traffic *traffic;                     /* one for each event loop */
    _Atomic uint64_t local_counts[SHARE_COUNTS]; /* from clients' own processes */
    struct miss_sample misses;
    struct lane lanes[TABLE_LANES];
    atomic_bool defined_over_http;
    atomic_size_t references;
    struct epochs *epochs;
    struct deferred_free deferred;
    char name[];
};

/* One reference. It serves what its folder holds, and does not poll yet. */
struct table *table_create(struct poll_context *context, struct repository *repository,
                           struct epochs *epochs, struct table_settings *settings,
                           struct error *err);

void table_configure(struct table *table, struct table_settings *settings);

/* Cancels its poll and its publishing, and wakes whoever waits for them. */
void table_stop(struct table *table);

/* After table_stop: waits for its poll, and lets go of its source and its folder. */
void table_close(struct table *table, bool leaves_service);
