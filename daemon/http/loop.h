/* One event loop: its thread, its connections, and the inbox through which other threads reach it.
 */
#pragma once

#include "daemon/http/connection.h"

struct acceptor;
struct listener;

/* What another thread may ask of a loop. */
enum loop_signal {
    LOOP_PING = 1 << 0,        /* does nothing; that the loop clears it shows that it is alive */
    LOOP_RECONFIGURE = 1 << 1, /* the limits have changed, or a drain has begun */
    LOOP_EVICT = 1 << 2,       /* descriptors have run out */
    LOOP_STOP = 1 << 3,
};

TAILQ_HEAD(connections, connection);

struct event_loop {
    uv_loop_t uv;
    unsigned number;
    pthread_t thread;
    struct acceptor *acceptor; /* on the first loop */
    struct buffer_pool buffers;
    struct timeouts timeouts;
    struct connections regular;
    struct connections overflow;
    bool stopping;

    uv_idle_t idle; /* runs while `ready` or `buffers` has work, and keeps the loop from sleeping */
    struct connections ready;
    size_t ready_count;

    int wakeup_fd;
    uv_poll_t wakeup;
    /* For any thread. */
    _Atomic(struct connection *) inbox;
    atomic_uint signals;
    atomic_uint connection_count;
};

struct event_loop *loop_create(struct server_shared *shared, unsigned number, struct error *err);

/* The thread's function. It returns after LOOP_STOP, once every connection has closed. */
void loop_run(void *loop);

/* Call it once no worker can post to it. */
void loop_free(struct event_loop *loop);

/* Any thread may call these. */
void loop_signal(struct event_loop *loop, enum loop_signal what);
void loop_post(struct event_loop *loop, struct connection *connection);

/* Any thread: makes `fd` a connection of this loop, or closes it. */
void loop_adopt(struct event_loop *loop, int fd, const struct listener *listener, bool is_overflow);

/* For its connections, on its own thread. */
void loop_queue(struct event_loop *loop, struct connection *connection);
void loop_unqueue(struct event_loop *loop, struct connection *connection);
void loop_remove(struct event_loop *loop, struct connection *connection);
void loop_schedule_sweep(struct event_loop *loop);
