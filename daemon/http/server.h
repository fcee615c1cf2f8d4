/*
 * The HTTP server: a thread for each event loop, and workers beside them. These calls are for the
 * one thread that started it.
 *
 *   listeners   the sockets, bound or inherited
 *   acceptor    on the first loop: gives each new connection to the loop that has the fewest
 *   loop        one thread's connections, its inbox and its queue of unfinished work
 *   connection  one socket: its turns of a read, some work and a write, and how it ends
 *   tls         the encryption between a connection and its socket
 *   session     requests in, answers out: `request` reads them, `answer` frames the replies
 *   buffer_pool the memory of requests in progress, and its budget
 *   timeouts    how long a connection may wait
 */
#pragma once

#include "daemon/http/exchange.h"
#include "daemon/http/listeners.h"
#include "proto/limits.h"

struct server;

/* `listeners` outlives the server. Requests are answered from now on. */
struct server *server_start(struct listeners *listeners, unsigned loops,
                            const struct limits *limits, struct http_handler handler,
                            struct error *err);

void server_set_limits(struct server *server, const struct limits *limits);

/* New connections use this context, which may be NULL if no listener is over TLS. Open ones keep
 * theirs. */
void server_set_tls(struct server *server, SSL_CTX *context);

/* Whether every loop has run since the last call, which shows that none is stuck. */
bool server_is_turning(struct server *server);

/* Closes the listeners, and each connection once the requests that it has sent are answered. */
void server_drain(struct server *server);
bool server_is_drained(const struct server *server);
unsigned server_connections(const struct server *server);

/* Closes the remaining connections, waits for the steps that are on workers, and frees the server.
 */
void server_stop(struct server *server);
