/*
 * Runs recurring jobs on thread pools when they are due. Any thread may call these functions, but a
 * job must not remove itself. Times are monotonic_ms(), or NEVER.
 */
#pragma once

#include "daemon/runtime/thread_pool.h"

/* The caller owns it, and sets the first two fields. The rest starts as zeros. */
struct job {
    /* Returns when the job is next due. Two runs of one job never overlap. */
    int64_t (*run)(struct job *job);
    /* Such jobs have a small pool of their own, so that a slow fsync delays no other kind. */
    bool writes_to_disk;

    enum { JOB_ABSENT, JOB_ASLEEP, JOB_QUEUED, JOB_RUNNING, JOB_LEAVING } state;
    int64_t due;
    struct scheduler *scheduler;
    struct task task;
    struct job *child;   /* in the heap: the first of its children */
    struct job *sibling; /* the next child of its parent */
    struct job **link;   /* the pointer that leads to it */
};

struct scheduler *scheduler_start(struct error *err);

/* Call it once every job has been removed. Takes NULL. */
void scheduler_stop(struct scheduler *scheduler);

/* The job is due at once. */
void scheduler_add(struct scheduler *scheduler, struct job *job);

/* Makes a run start at `due`, unless one starts sooner. */
void scheduler_hasten(struct scheduler *scheduler, struct job *job, int64_t due);

/* Waits for a run that is in progress. */
void scheduler_remove(struct scheduler *scheduler, struct job *job);
