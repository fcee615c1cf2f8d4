/*
 * A pool of threads that run tasks in the order of their arrival. It starts with no thread, grows
 * up to a limit, and shrinks when idle. Any thread may call these functions.
 */
#pragma once

#include <sys/queue.h>

#include "daemon/base/thread.h"
#include "daemon/runtime/lock.h"

/* The caller owns it and sets `run`. The pool does not touch it once `run` has been called. */
struct task {
    void (*run)(struct task *task);
    bool is_queued;
    int64_t queued_at;
    TAILQ_ENTRY(task) link;
};

struct thread_pool_options {
    const char *name; /* of its threads */
    enum thread_priority priority;
    unsigned limit;     /* on threads, not counting those whose task has stalled */
    unsigned most_idle; /* further threads end as soon as they find the queue empty */
};

/* Private to thread_pool.c. */
struct thread_pool {
    struct thread_pool_options options;
    struct lock lock;
    pthread_cond_t changed;
    TAILQ_HEAD(, task) queue;
    unsigned queued;
    unsigned threads;
    unsigned idle;
    unsigned busy;
    bool stopping;
    pthread_t last_ended; /* each thread that ends joins the one that ended before it */

    unsigned may_stall; /* busy threads that are in a wait, and have not stalled yet */
    unsigned stalled;
    uint64_t generation;  /* a wait that began in an earlier one has stalled */
    unsigned quiet_ticks; /* since a task last ended */
    int64_t next_tick;
};

void thread_pool_init(struct thread_pool *pool, struct thread_pool_options options);

/* Returns when every task has run and every thread has ended. */
void thread_pool_stop(struct thread_pool *pool);

/* Queues the task, and starts a thread for it at once if none is free. Fails only if there is no
 * thread and none can be started. */
bool thread_pool_submit(struct thread_pool *pool, struct task *task, struct error *err);

/* Whether the pool is at its limit, and a task has been queued for longer than this. */
bool thread_pool_is_behind(struct thread_pool *pool, int64_t milliseconds);

/* For many short tasks, which one thread runs faster than many would: queues the task, and leaves
 * it to thread_pool_supervise to find it a thread. */
void thread_pool_enqueue(struct thread_pool *pool, struct task *task);

/* Adds threads if the queue needs them. Returns when to call it again: NEVER once it is empty. */
int64_t thread_pool_supervise(struct thread_pool *pool, int64_t now);

/* Takes the task off the queue. False if a thread has taken it already. */
bool thread_pool_cancel(struct thread_pool *pool, struct task *task);

/*
 * A task puts these around work whose length the daemon does not control, such as a fetch from a
 * source. Only there can it be found stalled, so that another thread takes its place. They nest,
 * and do nothing on a thread that belongs to no pool.
 */
void task_begin_wait(void);
void task_end_wait(void);

/* Between the two: the task has just spent this long asleep, waiting for a server. */
void task_note_server_delay(int64_t milliseconds);
