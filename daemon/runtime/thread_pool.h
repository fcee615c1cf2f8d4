/* A pool of threads that grows when all are busy, up to a bound, and shrinks when they are idle. */
#pragma once

#include <stdint.h>
#include <sys/queue.h>

#include "daemon/base/thread.h"

struct job {
    void (*run)(struct job *job);
    int64_t queued_at;
    STAILQ_ENTRY(job) link;
};

struct workers {
    const char *name;
    enum thread_priority priority;
    unsigned max_threads;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    STAILQ_HEAD(, job) queue;
    unsigned queued;
    unsigned threads;
    unsigned busy;
    bool stopping;
};

void workers_init(struct workers *workers, const char *name, enum thread_priority priority,
                  unsigned max_threads);

/* Whether a job has been waiting for a thread for longer than this. */
bool workers_are_behind(struct workers *workers, int64_t milliseconds);

/* Fails only if there is no thread and none can be started. */
bool workers_submit(struct workers *workers, struct job *job, struct error *err);

/* Returns when every job has run. */
void workers_stop(struct workers *workers);
