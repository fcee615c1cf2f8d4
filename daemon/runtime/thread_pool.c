#include "daemon/runtime/thread_pool.h"

#include <time.h>

#include "proto/timestamp.h"

enum { IDLE_SECONDS = 10 };

void workers_init(struct workers *workers, const char *name, enum thread_priority priority,
                  unsigned max_threads)
{
    *workers = (struct workers){.name = name, .priority = priority, .max_threads = max_threads};
    STAILQ_INIT(&workers->queue);
    pthread_mutex_init(&workers->lock, NULL);
    pthread_cond_init(&workers->changed, NULL);
}

/* NULL when the thread is no longer needed. */
static struct job *await_job(struct workers *workers)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_sec += IDLE_SECONDS;
    while (!workers->queued && !workers->stopping)
        if (pthread_cond_clockwait(&workers->changed, &workers->lock, CLOCK_MONOTONIC, &until))
            break;
    struct job *job = STAILQ_FIRST(&workers->queue);
    if (job) {
        STAILQ_REMOVE_HEAD(&workers->queue, link);
        workers->queued--;
    }
    return job;
}

static void work(void *argument)
{
    struct workers *workers = argument;
    pthread_mutex_lock(&workers->lock);
    for (struct job *job; (job = await_job(workers));) {
        workers->busy++;
        pthread_mutex_unlock(&workers->lock);
        job->run(job);
        pthread_mutex_lock(&workers->lock);
        workers->busy--;
    }
    if (--workers->threads == 0)
        pthread_cond_broadcast(&workers->changed);
    pthread_mutex_unlock(&workers->lock);
}

bool workers_are_behind(struct workers *workers, int64_t milliseconds)
{
    pthread_mutex_lock(&workers->lock);
    const struct job *oldest = STAILQ_FIRST(&workers->queue);
    bool behind = oldest && workers->busy == workers->max_threads &&
                  monotonic_ms() - oldest->queued_at > milliseconds;
    pthread_mutex_unlock(&workers->lock);
    return behind;
}

bool workers_submit(struct workers *workers, struct job *job, struct error *err)
{
    job->queued_at = monotonic_ms();
    pthread_mutex_lock(&workers->lock);
    pthread_t thread;
    if (workers->busy + workers->queued >= workers->threads &&
        workers->threads < workers->max_threads &&
        thread_start(&thread, workers->name, workers->priority, work, workers, err)) {
        pthread_detach(thread);
        workers->threads++;
    }
    bool taken = workers->threads > 0;
    if (taken) {
        STAILQ_INSERT_TAIL(&workers->queue, job, link);
        workers->queued++;
    }
    pthread_mutex_unlock(&workers->lock);
    pthread_cond_signal(&workers->changed);
    return taken;
}

void workers_stop(struct workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    workers->stopping = true;
    pthread_cond_broadcast(&workers->changed);
    while (workers->threads)
        pthread_cond_wait(&workers->changed, &workers->lock);
    pthread_mutex_unlock(&workers->lock);
    pthread_cond_destroy(&workers->changed);
    pthread_mutex_destroy(&workers->lock);
}
