/* One client's socket. It belongs to one loop, and only that loop's thread calls these. */
#pragma once

#include "daemon/http/session.h"
#include "daemon/http/timeouts.h"
#include "daemon/http/tls.h"

struct event_loop;

enum connection_state {
    CONNECTION_NEW,       /* in its loop's inbox, posted by the acceptor */
    CONNECTION_READING,   /* until the socket has bytes */
    CONNECTION_WRITING,   /* until the socket has room */
    CONNECTION_READY,     /* in the loop's queue, with more to do */
    CONNECTION_BUFFERED,  /* in that queue, to read what TLS has already taken off the socket */
    CONNECTION_ON_WORKER, /* a worker has its exchange, and will post it back */
    CONNECTION_IN_TURN,   /* back from the queue or a worker */
    CONNECTION_LINGERING, /* answered; discarding input until the client closes */
    CONNECTION_CLOSED,
};

struct connection {
    uv_poll_t poll;
    struct tls_stream *tls; /* or NULL */
    int fd;
    int events; /* that `poll` watches */
    enum connection_state state;
    bool over_tcp;
    bool is_overflow; /* accepted while descriptors were short, so not kept alive */
    bool abandoned;   /* closed while on a worker: finish closing when it is back */
    bool resets;      /* closing it sends a reset */
    int unread;       /* while writing: what the kernel held for the client when the wait began */
    uint64_t lingering_since;

    struct event_loop *loop;
    struct http_session *session; /* NULL while nothing is in progress */
    struct timeout timeout;
    struct task pool_task;
    enum http_step step; /* the result of `pool_task` */

    struct connection *next_in_inbox;
    TAILQ_ENTRY(connection) member;
    TAILQ_ENTRY(connection) ready;
};

/* Handles a connection from the loop's inbox: a new one, or one that is back from a worker. */
void connection_arrive(struct connection *connection);

/* Gives a turn to a connection that the loop has taken off its ready queue. */
void connection_resume(struct connection *connection);

void connection_expire(struct timeout *timeout);

/* Closes an overflow connection if its client has been silent for too long. */
void connection_evict(struct connection *connection);

/* Closes at once, dropping whatever is in progress. The struct is freed in a later turn. */
void connection_close(struct connection *connection);
