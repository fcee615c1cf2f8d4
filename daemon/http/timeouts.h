/*
 * One loop's timeouts. All waits of one kind are equally long, so a queue for each kind stays in
 * order by itself: starting a wait is moving to its tail, and one timer serves the heads.
 */
#pragma once

#include <uv.h>

#include "daemon/http/shared.h"

enum timeout_kind {
    WAIT_NONE,
    WAIT_FIRST,    /* for a new connection's first byte */
    WAIT_NEXT,     /* for the next request */
    WAIT_HEAD,     /* for the rest of a head */
    WAIT_PROGRESS, /* for more of a body, or for the client to take more of its answer */
    WAIT_LINGER,   /* for the client to stop sending and close */
    WAIT_KINDS,
};

struct timeout {
    enum timeout_kind kind;
    uint64_t since;
    TAILQ_ENTRY(timeout) link;
};

struct timeouts {
    uv_timer_t timer;
    uint64_t timer_due;
    const struct server_shared *shared;
    /* Must restart or cancel the wait. */
    void (*expire)(struct timeout *timeout);
    TAILQ_HEAD(, timeout) queues[WAIT_KINDS];
};

void timeouts_init(struct timeouts *timeouts, uv_loop_t *loop, const struct server_shared *shared,
                   void (*expire)(struct timeout *timeout));

/* Call it after the limits have changed or a drain has begun. */
void timeouts_rearm(struct timeouts *timeouts);

void timeout_start(struct timeouts *timeouts, struct timeout *timeout, enum timeout_kind kind);
void timeout_cancel(struct timeouts *timeouts, struct timeout *timeout);
