/*
 * A query on a table of the catalog: this finds the table, chooses the version and keeps the
 * metrics, around an operation (proto/query/operation.h). It knows no transport.
 *
 *     query_open, query_plan    on an event loop, between catalog_enter and catalog_leave
 *     query_hold                there too, unless the query is brief and closes before the leave
 *     query_begin, query_step   on a thread that suits `cost`, one thread at a time
 *     query_close               on the event loop again
 *
 * A closed query can be opened again and keeps its buffers, so a lookup allocates nothing.
 */
#pragma once

#include "daemon/catalog/catalog.h"
#include "proto/query/operation.h"

/* Each of these says in its own file what input it takes. */
extern const struct query_operation export_operation, fetch_operation, diff_operation,
    key_history_operation, segments_operation, report_operation, audience_operation;

/* Finds the table. Call query_close afterwards even if this fails. */
bool query_open(struct query *query, const struct catalog *catalog, struct text name);

/* Takes the serving version if the options ask for no other, and works out the cost. */
bool query_plan(struct query *query, const struct query_operation *operation);

/* Takes references, so that the table and the version outlast catalog_leave. */
void query_hold(struct query *query);

/* Opens an older version if one is asked for. `version` may be set even if this fails. */
bool query_begin(struct query *query);

/* Adds the query to the table's metrics, in the counters of event loop `loop`. */
void query_close(struct query *query, unsigned loop);

/* For an export that has begun: bytes that differ whenever its columns or their order do. */
struct text export_layout(const struct query *query);

/* The upper bounds of all latency buckets but the last, in nanoseconds. */
extern const uint64_t query_latency_bounds[LATENCY_BUCKETS - 1];
