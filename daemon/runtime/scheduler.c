/*
 *   asleep ──due──▶ queued ──a thread of its pool takes it──▶ running ──▶ asleep
 *
 * One thread moves the jobs that are due to their pools, and supervises the pools. Sleeping jobs
 * are in a pairing heap, which needs no allocation, so that scheduling a job cannot fail. The
 * scheduler's lock is taken before a pool's.
 */
#include "daemon/runtime/scheduler.h"

#include <stdlib.h>

#include "proto/timestamp.h"

enum { POLL_THREADS = 64, SAVE_THREADS = 16, IDLE_THREADS = 2 };

struct scheduler {
    struct lock lock;
    pthread_cond_t wake;     /* there is work for the scheduler's thread sooner than it expects */
    pthread_cond_t job_left; /* for scheduler_remove */
    struct job *heap;        /* the job that is due first, or NULL */
    bool stopping;
    pthread_t thread;
    struct thread_pool polls;
    struct thread_pool saves;
};

static void heap_link(struct job **link, struct job *job)
{
    *link = job;
    if (job)
        job->link = link;
}

/* Joins two heaps, either of which may be NULL. The caller sets the new root's links. */
static struct job *heap_meld(struct job *a, struct job *b)
{
    if (!a || !b)
        return a ? a : b;
    struct job *root = b->due < a->due ? b : a;
    struct job *child = root == a ? b : a;
    heap_link(&child->sibling, root->child);
    heap_link(&root->child, child);
    return root;
}

/* Adds a job with all its descendants. */
static void heap_insert(struct scheduler *scheduler, struct job *job)
{
    heap_link(&scheduler->heap, heap_meld(scheduler->heap, job));
    scheduler->heap->sibling = NULL;
}

/* Melding the children in pairs, and then the pairs from the last, keeps the cost logarithmic. */
static void heap_remove(struct scheduler *scheduler, struct job *job)
{
    heap_link(job->link, job->sibling);
    struct job *pairs = NULL;
    while (job->child) {
        struct job *first = job->child;
        struct job *second = first->sibling;
        job->child = second ? second->sibling : NULL;
        struct job *pair = heap_meld(first, second);
        pair->sibling = pairs;
        pairs = pair;
    }
    for (struct job *next; pairs; pairs = next) {
        next = pairs->sibling;
        heap_insert(scheduler, pairs);
    }
}

static struct thread_pool *pool_of(const struct job *job)
{
    return job->writes_to_disk ? &job->scheduler->saves : &job->scheduler->polls;
}

static void put_to_sleep(struct scheduler *scheduler, struct job *job, int64_t due)
{
    INVARIANT(lock_is_held(&scheduler->lock) && !job->child);
    job->state = JOB_ASLEEP;
    job->due = due;
    heap_insert(scheduler, job);
    if (scheduler->heap == job)
        pthread_cond_signal(&scheduler->wake);
}

static void run_job(struct task *task)
{
    struct job *job = CONTAINER_OF(task, struct job, task);
    struct scheduler *scheduler = job->scheduler;
    int64_t due = NEVER;
    lock_take(&scheduler->lock);
    if (job->state == JOB_QUEUED) {
        job->state = JOB_RUNNING;
        job->due = NEVER;
        lock_release(&scheduler->lock);
        due = job->run(job);
        lock_take(&scheduler->lock);
    }
    if (job->state == JOB_LEAVING) {
        job->state = JOB_ABSENT;
        pthread_cond_broadcast(&scheduler->job_left);
    } else {
        put_to_sleep(scheduler, job, earlier_of(due, job->due));
    }
    lock_release(&scheduler->lock);
}

static void enqueue(struct job *job)
{
    job->state = JOB_QUEUED;
    thread_pool_enqueue(pool_of(job), &job->task);
}

static void dispatch(void *argument)
{
    struct scheduler *scheduler = argument;
    lock_take(&scheduler->lock);
    while (!scheduler->stopping) {
        int64_t now = monotonic_ms();
        for (struct job *job; (job = scheduler->heap) && job->due <= now;) {
            heap_remove(scheduler, job);
            enqueue(job);
        }
        int64_t next = earlier_of(thread_pool_supervise(&scheduler->polls, now),
                                  thread_pool_supervise(&scheduler->saves, now));
        lock_wait(&scheduler->lock, &scheduler->wake,
                  earlier_of(next, scheduler->heap ? scheduler->heap->due : NEVER));
    }
    lock_release(&scheduler->lock);
}

struct scheduler *scheduler_start(struct error *err)
{
    struct scheduler *scheduler = allocate(sizeof *scheduler, err);
    if (!scheduler)
        return NULL;
    lock_init(&scheduler->lock);
    pthread_cond_init(&scheduler->wake, NULL);
    pthread_cond_init(&scheduler->job_left, NULL);
    thread_pool_init(&scheduler->polls, (struct thread_pool_options){"poll", THREAD_BACKGROUND,
                                                                     POLL_THREADS, IDLE_THREADS});
    thread_pool_init(&scheduler->saves, (struct thread_pool_options){"save", THREAD_BACKGROUND,
                                                                     SAVE_THREADS, IDLE_THREADS});
    if (thread_start(&scheduler->thread, "schedule", THREAD_NORMAL, dispatch, scheduler, err))
        return scheduler;
    free(scheduler);
    return NULL;
}

void scheduler_stop(struct scheduler *scheduler)
{
    if (!scheduler)
        return;
    lock_take(&scheduler->lock);
    INVARIANT(!scheduler->heap);
    scheduler->stopping = true;
    pthread_cond_signal(&scheduler->wake);
    lock_release(&scheduler->lock);
    pthread_join(scheduler->thread, NULL);
    thread_pool_stop(&scheduler->polls);
    thread_pool_stop(&scheduler->saves);
    free(scheduler);
}

void scheduler_add(struct scheduler *scheduler, struct job *job)
{
    lock_take(&scheduler->lock);
    INVARIANT(job->state == JOB_ABSENT);
    job->scheduler = scheduler;
    job->task.run = run_job;
    enqueue(job);
    pthread_cond_signal(&scheduler->wake);
    lock_release(&scheduler->lock);
}

void scheduler_hasten(struct scheduler *scheduler, struct job *job, int64_t due)
{
    lock_take(&scheduler->lock);
    if (job->state == JOB_RUNNING) {
        job->due = earlier_of(job->due, due);
    } else if (job->state == JOB_ASLEEP && due < job->due) {
        heap_remove(scheduler, job);
        put_to_sleep(scheduler, job, due);
    }
    lock_release(&scheduler->lock);
}

void scheduler_remove(struct scheduler *scheduler, struct job *job)
{
    lock_take(&scheduler->lock);
    if (job->state == JOB_ASLEEP)
        heap_remove(scheduler, job);
    bool has_thread = job->state == JOB_RUNNING || job->state == JOB_LEAVING ||
                      (job->state == JOB_QUEUED && !thread_pool_cancel(pool_of(job), &job->task));
    job->state = has_thread ? JOB_LEAVING : JOB_ABSENT;
    while (job->state == JOB_LEAVING)
        lock_wait(&scheduler->lock, &scheduler->job_left, NEVER);
    lock_release(&scheduler->lock);
}
