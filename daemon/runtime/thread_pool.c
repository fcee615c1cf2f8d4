/*
 * A supervised pool adds threads only while its oldest task has been queued for more than a tick,
 * and only up to its limit: when tasks wait for the processors, a lock or a disk, more threads
 * would only make the wait longer.
 *
 * Dead sources must not fill that limit, so a task that has stalled does not count against it. A
 * task can stall only between task_begin_wait and task_end_wait, and does so in two cases:
 *
 *   - It has slept for a second in all, waiting for a server.
 *   - No task of the pool has ended for ten ticks, although some are queued. This tells a hung
 *     mount from a busy disk, and covers the calls that cannot report their delay.
 *
 * When stalled tasks come back, the threads above the limit end.
 */
#include "daemon/runtime/thread_pool.h"

#include "proto/timestamp.h"

enum {
    TICK_MS = 10,
    QUIET_TICKS_TO_STALL = 10,
    SERVER_DELAY_TO_STALL_MS = 1000,
    IDLE_MS = 10000,
    MOST_THREADS = 2048, /* stalled ones included */
};

/* The calling thread's pool, and the wait that its task is in. */
static _Thread_local struct {
    struct thread_pool *pool;
    unsigned wait_depth;
    uint64_t generation;
    int64_t server_delay_ms;
} self;

void thread_pool_init(struct thread_pool *pool, struct thread_pool_options options)
{
    *pool = (struct thread_pool){.options = options, .changed = PTHREAD_COND_INITIALIZER};
    lock_init(&pool->lock);
    TAILQ_INIT(&pool->queue);
}

static void push(struct thread_pool *pool, struct task *task)
{
    INVARIANT(lock_is_held(&pool->lock) && !task->is_queued);
    task->is_queued = true;
    task->queued_at = monotonic_ms();
    TAILQ_INSERT_TAIL(&pool->queue, task, link);
    pool->queued++;
}

static void unlink_task(struct thread_pool *pool, struct task *task)
{
    TAILQ_REMOVE(&pool->queue, task, link);
    task->is_queued = false;
    pool->queued--;
}

/* NULL when the calling thread is no longer needed. */
static struct task *await_task(struct thread_pool *pool)
{
    if (pool->threads - pool->stalled > pool->options.limit)
        return NULL;
    if (!pool->queued && pool->idle < pool->options.most_idle) {
        int64_t deadline = monotonic_ms() + IDLE_MS;
        pool->idle++;
        while (!pool->queued && !pool->stopping && monotonic_ms() < deadline)
            lock_wait(&pool->lock, &pool->changed, deadline);
        pool->idle--;
    }
    return TAILQ_FIRST(&pool->queue);
}

static void run_tasks(void *argument)
{
    struct thread_pool *pool = self.pool = argument;
    lock_take(&pool->lock);
    for (struct task *task; (task = await_task(pool));) {
        unlink_task(pool, task);
        pool->busy++;
        lock_release(&pool->lock);
        self.server_delay_ms = 0;
        task->run(task);
        INVARIANT(self.wait_depth == 0);
        lock_take(&pool->lock);
        pool->busy--;
        /* A dead server that times out is no sign that the queue is moving. */
        if (self.server_delay_ms < SERVER_DELAY_TO_STALL_MS)
            pool->quiet_ticks = 0;
    }
    pthread_t previous = pool->last_ended;
    pool->last_ended = pthread_self();
    if (--pool->threads == 0)
        pthread_cond_broadcast(&pool->changed);
    lock_release(&pool->lock);
    if (previous)
        pthread_join(previous, NULL);
}

static bool add_thread(struct thread_pool *pool, struct error *err)
{
    pthread_t thread;
    bool added =
        pool->threads - pool->stalled < pool->options.limit && pool->threads < MOST_THREADS &&
        thread_start(&thread, pool->options.name, pool->options.priority, run_tasks, pool, err);
    pool->threads += added;
    return added;
}

void thread_pool_stop(struct thread_pool *pool)
{
    lock_take(&pool->lock);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->changed);
    while (pool->threads)
        lock_wait(&pool->lock, &pool->changed, NEVER);
    INVARIANT(!pool->queued);
    lock_release(&pool->lock);
    if (pool->last_ended)
        pthread_join(pool->last_ended, NULL);
}

bool thread_pool_submit(struct thread_pool *pool, struct task *task, struct error *err)
{
    lock_take(&pool->lock);
    if (pool->busy + pool->queued >= pool->threads)
        add_thread(pool, err);
    bool has_thread = pool->threads > 0;
    if (has_thread)
        push(pool, task);
    lock_release(&pool->lock);
    pthread_cond_signal(&pool->changed);
    return has_thread;
}

bool thread_pool_is_behind(struct thread_pool *pool, int64_t milliseconds)
{
    lock_take(&pool->lock);
    const struct task *oldest = TAILQ_FIRST(&pool->queue);
    bool behind = oldest && pool->busy >= pool->options.limit &&
                  monotonic_ms() - oldest->queued_at > milliseconds;
    lock_release(&pool->lock);
    return behind;
}

void thread_pool_enqueue(struct thread_pool *pool, struct task *task)
{
    lock_take(&pool->lock);
    push(pool, task);
    lock_release(&pool->lock);
}

/* Ticks are counted, not measured, so that a pause of the whole process stalls nothing. */
static void tick(struct thread_pool *pool, int64_t now)
{
    pool->next_tick = now + TICK_MS;
    if (!pool->busy || ++pool->quiet_ticks < QUIET_TICKS_TO_STALL)
        return;
    pool->stalled += pool->may_stall;
    pool->may_stall = 0;
    pool->generation++;
}

int64_t thread_pool_supervise(struct thread_pool *pool, int64_t now)
{
    lock_take(&pool->lock);
    const struct task *oldest = TAILQ_FIRST(&pool->queue);
    /* A thread that is idle, or has yet to start, will take the oldest task. */
    bool has_free_thread = pool->threads > pool->busy;
    if (oldest && !has_free_thread && now >= pool->next_tick)
        tick(pool, now);
    if (oldest && has_free_thread) {
        pthread_cond_signal(&pool->changed);
    } else if (oldest && (pool->busy == pool->stalled || now - oldest->queued_at >= TICK_MS)) {
        /* Growing by a quarter gets past hundreds of dead sources in a few ticks. If no thread
         * can be started, the next call tries again. */
        struct error ignored;
        int64_t wanted = earlier_of(1 + pool->busy / 4, pool->queued);
        while (wanted > 0 && add_thread(pool, &ignored))
            wanted--;
    }
    lock_release(&pool->lock);
    return oldest ? now + TICK_MS : NEVER;
}

bool thread_pool_cancel(struct thread_pool *pool, struct task *task)
{
    lock_take(&pool->lock);
    bool was_queued = task->is_queued;
    if (was_queued)
        unlink_task(pool, task);
    lock_release(&pool->lock);
    return was_queued;
}

void task_begin_wait(void)
{
    struct thread_pool *pool = self.pool;
    if (!pool || self.wait_depth++ > 0)
        return;
    lock_take(&pool->lock);
    self.generation = pool->generation;
    pool->may_stall++;
    lock_release(&pool->lock);
}

void task_end_wait(void)
{
    struct thread_pool *pool = self.pool;
    if (!pool || --self.wait_depth > 0)
        return;
    lock_take(&pool->lock);
    if (self.generation == pool->generation)
        pool->may_stall--;
    else
        pool->stalled--;
    lock_release(&pool->lock);
}

void task_note_server_delay(int64_t milliseconds)
{
    struct thread_pool *pool = self.pool;
    self.server_delay_ms += milliseconds;
    if (!self.wait_depth || self.server_delay_ms < SERVER_DELAY_TO_STALL_MS)
        return;
    lock_take(&pool->lock);
    if (self.generation == pool->generation) {
        self.generation--;
        pool->may_stall--;
        pool->stalled++;
    }
    lock_release(&pool->lock);
}
