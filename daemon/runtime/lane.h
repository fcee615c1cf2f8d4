/*
 * A lane bounds how many threads of a pool one group of tasks takes, such as the queries of one
 * table. The others wait in order, without a thread. Any thread may call these.
 */
#pragma once

#include "daemon/runtime/thread_pool.h"

struct lane {
    struct lock lock;
    unsigned running;
    TAILQ_HEAD(, task) waiting;
};

void lane_init(struct lane *lane);

/* As thread_pool_submit, but the task waits if the lane has half of the pool's threads. */
bool lane_submit(struct lane *lane, struct thread_pool *pool, struct task *task, struct error *err);

/* For a task that has done its work. If this gives another, the caller must run that one now. */
struct task *lane_leave(struct lane *lane);
