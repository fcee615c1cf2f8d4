#include "daemon/http/server.h"

#include <openssl/ssl.h>
#include <stdlib.h>

#include "daemon/http/acceptor.h"

enum { MOST_BLOCKING_WORKERS = 256, BACKGROUND_WORKERS_PER_LOOP = 4 };

struct server {
    struct server_shared shared;
    unsigned loop_count;
    unsigned running;
    struct event_loop *loops[];
};

static void signal_all(struct server *server, enum loop_signal what)
{
    for (unsigned i = 0; i < server->running; i++)
        loop_signal(server->loops[i], what);
}

static bool start_loops(struct server *server, struct listeners *listeners, unsigned count,
                        struct error *err)
{
    for (; server->loop_count < count; server->loop_count++) {
        server->loops[server->loop_count] = loop_create(&server->shared, server->loop_count, err);
        if (!server->loops[server->loop_count])
            return false;
    }
    if (!acceptor_start(listeners, server->loops, count, err))
        return false;
    /* The first starts last, so that no connection is given to a loop that fails to start. */
    for (; server->running < count; server->running++) {
        struct event_loop *loop = server->loops[count - 1 - server->running];
        if (!thread_start(&loop->thread, "loop", THREAD_NORMAL, loop_run, loop, err))
            return false;
    }
    return true;
}

struct server *server_start(struct listeners *listeners, unsigned loops,
                            const struct limits *limits, struct http_handler handler,
                            struct error *err)
{
    struct server *server = calloc(1, sizeof *server + loops * sizeof *server->loops);
    if (!server) {
        error_format(err, ERROR_OUT_OF_MEMORY, "out of memory");
        return NULL;
    }
    server->shared.handler = handler;
    pthread_mutex_init(&server->shared.tls_lock, NULL);
    server_set_tls(server, listeners->tls);
    server_set_limits(server, limits);
    thread_pool_init(&server->shared.blocking,
                     (struct thread_pool_options){"worker", THREAD_NORMAL, MOST_BLOCKING_WORKERS,
                                                  MOST_BLOCKING_WORKERS});
    unsigned background = BACKGROUND_WORKERS_PER_LOOP * loops;
    thread_pool_init(
        &server->shared.background,
        (struct thread_pool_options){"background", THREAD_BACKGROUND, background, background});
    if (start_loops(server, listeners, loops, err))
        return server;
    server_stop(server);
    return NULL;
}

void server_set_limits(struct server *server, const struct limits *limits)
{
    struct server_shared *shared = &server->shared;
    shared->limits.head = limits->head;
    shared->limits.body = limits->body;
    shared->limits.buffered = limits->buffered;
    shared->limits.head_timeout_ms = limits->head_timeout_ms;
    shared->limits.idle_ms = limits->idle_ms;
    signal_all(server, LOOP_RECONFIGURE);
}

void server_set_tls(struct server *server, SSL_CTX *context)
{
    struct server_shared *shared = &server->shared;
    if (context)
        SSL_CTX_up_ref(context);
    pthread_mutex_lock(&shared->tls_lock);
    SSL_CTX *former = shared->tls;
    shared->tls = context;
    pthread_mutex_unlock(&shared->tls_lock);
    SSL_CTX_free(former);
}

bool server_is_turning(struct server *server)
{
    for (unsigned i = 0; i < server->loop_count; i++)
        if (server->loops[i]->signals & LOOP_PING)
            return false;
    signal_all(server, LOOP_PING);
    return true;
}

void server_drain(struct server *server)
{
    server->shared.draining = true;
    signal_all(server, LOOP_RECONFIGURE);
}

unsigned server_connections(const struct server *server)
{
    unsigned count = 0;
    for (unsigned i = 0; i < server->loop_count; i++)
        count += server->loops[i]->connection_count;
    return count;
}

bool server_is_drained(const struct server *server)
{
    return acceptor_has_stopped(server->loops[0]->acceptor) && server_connections(server) == 0;
}

void server_stop(struct server *server)
{
    /* The first loop stops first, because until then it may give connections to the others. */
    for (unsigned i = server->loop_count - server->running; i < server->loop_count; i++) {
        loop_signal(server->loops[i], LOOP_STOP);
        pthread_join(server->loops[i]->thread, NULL);
    }
    thread_pool_stop(&server->shared.blocking);
    thread_pool_stop(&server->shared.background);
    for (unsigned i = 0; i < server->loop_count; i++)
        loop_free(server->loops[i]);
    SSL_CTX_free(server->shared.tls);
    free(server);
}
