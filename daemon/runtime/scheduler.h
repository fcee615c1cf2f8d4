/* Runs recurring jobs when they are due. A job that blocks never holds up another. */
#pragma once

#include <stdint.h>
#include <sys/queue.h>

#include "proto/error.h"

/* Moments are monotonic_ms(), or NEVER. All but `run` is the scheduler's, and starts as zeros. */
struct job {
    /* Returns when it is next due. It never runs beside itself. */
    int64_t (*run)(struct job *job);

    enum { JOB_ABSENT, JOB_ASLEEP, JOB_READY, JOB_RUNNING, JOB_LEAVING } state;
    int64_t due;
    TAILQ_ENTRY(job) link;
};

struct scheduler;

struct scheduler *scheduler_start(struct error *err);

/* Once every job has been removed. */
void scheduler_stop(struct scheduler *scheduler);

/* The job is due at once. */
void scheduler_add(struct scheduler *scheduler, struct job *job);

/* Has a run start at `due`, unless one starts sooner. */
void scheduler_hasten(struct scheduler *scheduler, struct job *job, int64_t due);

/* Waits for a run in progress. */
void scheduler_remove(struct scheduler *scheduler, struct job *job);
