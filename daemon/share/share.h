/*
 * Shares versions with liblookup on this host; proto/share/protocol.h has the protocol. The socket
 * and its thread exist from the first request on.
 */
#pragma once

#include "daemon/query/query.h"

struct share;

/* For the main thread. The catalog must outlive it. */
struct share *share_create(struct catalog *catalog, struct error *err);

/* Before any request: clients may reach the daemon through this socket file. */
void share_add_socket_file(struct share *share, const char *path);

/* Tells the clients that the daemon is gone, and shares no more. Safe to repeat. */
void share_stop(struct share *share);
void share_free(struct share *share);

/* For a worker, on a query that has begun: appends the route's answer, with or without a ticket. */
void share_answer(struct share *share, struct query *query, bool is_allowed);
