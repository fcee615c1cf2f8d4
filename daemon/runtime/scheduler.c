/*
 *   asleep ──due──▶ ready ──a worker takes it──▶ running ──▶ asleep
 *
 * One worker runs through the ready jobs one after another, which is all that a thousand quick
 * polls need. The dispatcher watches the head of the queue, and calls for more workers only while
 * that has waited too long. So there are about as many threads as there are slow jobs.
 */
#include "daemon/runtime/scheduler.h"

#include <stdlib.h>

#include "daemon/base/thread.h"
#include "daemon/runtime/deadline.h"
#include "proto/timestamp.h"

enum { PATIENCE_MS = 10, MOST_IDLE_WORKERS = 2, MOST_WORKERS = 2048 };

TAILQ_HEAD(job_list, job);

struct scheduler {
    pthread_mutex_t lock;
    pthread_cond_t dispatch; /* something is due sooner than the dispatcher thinks */
    pthread_cond_t work;
    pthread_cond_t ended; /* a run or a worker */
    struct job_list asleep;
    struct job_list ready;
    int64_t earliest; /* no sleeping job is due before this */
    unsigned workers;
    unsigned idle;
    unsigned busy;
    unsigned wakes; /* how many idle workers have been called and have not yet stirred */
    bool stopping;
    pthread_t dispatcher;
    bool has_unjoined;
    pthread_t unjoined; /* each worker that ends joins the one that ended before it */
};

static void note_due(struct scheduler *scheduler, int64_t due)
{
    if (due < scheduler->earliest) {
        scheduler->earliest = due;
        pthread_cond_signal(&scheduler->dispatch);
    }
}

static void put_to_sleep(struct scheduler *scheduler, struct job *job, int64_t due)
{
    job->state = JOB_ASLEEP;
    job->due = due;
    TAILQ_INSERT_TAIL(&scheduler->asleep, job, link);
    note_due(scheduler, due);
}

static void run_job(struct scheduler *scheduler, struct job *job)
{
    TAILQ_REMOVE(&scheduler->ready, job, link);
    job->state = JOB_RUNNING;
    job->due = NEVER;
    scheduler->busy++;
    pthread_mutex_unlock(&scheduler->lock);
    int64_t due = job->run(job);
    pthread_mutex_lock(&scheduler->lock);
    scheduler->busy--;
    if (job->state == JOB_LEAVING) {
        job->state = JOB_ABSENT;
        pthread_cond_broadcast(&scheduler->ended);
    } else {
        put_to_sleep(scheduler, job, earlier_of(due, job->due));
    }
}

/* False if the worker is to end. */
static bool await_call(struct scheduler *scheduler)
{
    if (scheduler->idle >= MOST_IDLE_WORKERS)
        return false;
    scheduler->idle++;
    while (!scheduler->wakes && !scheduler->stopping)
        pthread_cond_wait(&scheduler->work, &scheduler->lock);
    if (scheduler->stopping)
        return false;
    scheduler->wakes--;
    return true;
}

static void work(void *argument)
{
    struct scheduler *scheduler = argument;
    pthread_mutex_lock(&scheduler->lock);
    do {
        while (!TAILQ_EMPTY(&scheduler->ready))
            run_job(scheduler, TAILQ_FIRST(&scheduler->ready));
    } while (await_call(scheduler));

    bool must_join = scheduler->has_unjoined;
    pthread_t before = scheduler->unjoined;
    scheduler->has_unjoined = true;
    scheduler->unjoined = pthread_self();
    scheduler->workers--;
    pthread_cond_broadcast(&scheduler->ended);
    pthread_mutex_unlock(&scheduler->lock);
    if (must_join)
        pthread_join(before, NULL);
}

/* If no thread can be had, the dispatcher tries again soon. */
static void call_worker(struct scheduler *scheduler)
{
    pthread_t thread;
    struct error ignored;
    if (scheduler->idle) {
        scheduler->idle--;
        scheduler->wakes++;
        pthread_cond_signal(&scheduler->work);
    } else if (scheduler->workers < MOST_WORKERS &&
               thread_start(&thread, "poll", THREAD_BACKGROUND, work, scheduler, &ignored)) {
        scheduler->workers++;
    }
}

static void call_workers(struct scheduler *scheduler, int64_t now)
{
    struct job *job = TAILQ_FIRST(&scheduler->ready);
    /* While one that was called has yet to start, it is processors that are short, not threads. */
    if (!job || scheduler->workers > scheduler->idle + scheduler->busy)
        return;
    if (scheduler->busy && !scheduler->idle && now - job->due < PATIENCE_MS)
        return;
    for (unsigned left = 1 + scheduler->busy / 4; left && job; left--, job = TAILQ_NEXT(job, link))
        call_worker(scheduler);
}

static void queue_due_jobs(struct scheduler *scheduler, int64_t now)
{
    scheduler->earliest = NEVER;
    for (struct job *job = TAILQ_FIRST(&scheduler->asleep), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        if (job->due > now) {
            scheduler->earliest = earlier_of(scheduler->earliest, job->due);
            continue;
        }
        TAILQ_REMOVE(&scheduler->asleep, job, link);
        job->state = JOB_READY;
        job->due = now;
        TAILQ_INSERT_TAIL(&scheduler->ready, job, link);
    }
}

static void dispatch(void *argument)
{
    struct scheduler *scheduler = argument;
    pthread_mutex_lock(&scheduler->lock);
    while (!scheduler->stopping) {
        int64_t now = monotonic_ms();
        if (now >= scheduler->earliest)
            queue_due_jobs(scheduler, now);
        call_workers(scheduler, now);
        int64_t check = TAILQ_EMPTY(&scheduler->ready) ? NEVER : now + PATIENCE_MS;
        condition_wait_until(&scheduler->dispatch, &scheduler->lock,
                             earlier_of(check, scheduler->earliest));
    }
    pthread_mutex_unlock(&scheduler->lock);
}

struct scheduler *scheduler_start(struct error *err)
{
    struct scheduler *scheduler = calloc(1, sizeof *scheduler);
    if (!scheduler) {
        (void)error_no_memory(err);
        return NULL;
    }
    pthread_mutex_init(&scheduler->lock, NULL);
    condition_init(&scheduler->dispatch);
    condition_init(&scheduler->work);
    condition_init(&scheduler->ended);
    TAILQ_INIT(&scheduler->asleep);
    TAILQ_INIT(&scheduler->ready);
    scheduler->earliest = NEVER;
    if (thread_start(&scheduler->dispatcher, "schedule", THREAD_NORMAL, dispatch, scheduler, err))
        return scheduler;
    free(scheduler);
    return NULL;
}

void scheduler_stop(struct scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->lock);
    scheduler->stopping = true;
    pthread_cond_signal(&scheduler->dispatch);
    pthread_cond_broadcast(&scheduler->work);
    while (scheduler->workers)
        pthread_cond_wait(&scheduler->ended, &scheduler->lock);
    pthread_mutex_unlock(&scheduler->lock);
    pthread_join(scheduler->dispatcher, NULL);
    if (scheduler->has_unjoined)
        pthread_join(scheduler->unjoined, NULL);
    free(scheduler);
}

void scheduler_add(struct scheduler *scheduler, struct job *job)
{
    pthread_mutex_lock(&scheduler->lock);
    put_to_sleep(scheduler, job, 0);
    pthread_mutex_unlock(&scheduler->lock);
}

void scheduler_hasten(struct scheduler *scheduler, struct job *job, int64_t due)
{
    pthread_mutex_lock(&scheduler->lock);
    if (job->state == JOB_ASLEEP || job->state == JOB_RUNNING)
        job->due = earlier_of(job->due, due);
    if (job->state == JOB_ASLEEP)
        note_due(scheduler, due);
    pthread_mutex_unlock(&scheduler->lock);
}

void scheduler_remove(struct scheduler *scheduler, struct job *job)
{
    pthread_mutex_lock(&scheduler->lock);
    if (job->state == JOB_ASLEEP)
        TAILQ_REMOVE(&scheduler->asleep, job, link);
    else if (job->state == JOB_READY)
        TAILQ_REMOVE(&scheduler->ready, job, link);
    job->state = job->state == JOB_RUNNING ? JOB_LEAVING : JOB_ABSENT;
    while (job->state == JOB_LEAVING)
        pthread_cond_wait(&scheduler->ended, &scheduler->lock);
    pthread_mutex_unlock(&scheduler->lock);
}
