#include "daemon/runtime/lane.h"

void lane_init(struct lane *lane)
{
    lock_init(&lane->lock);
    lane->running = 0;
    TAILQ_INIT(&lane->waiting);
}

bool lane_submit(struct lane *lane, struct thread_pool *pool, struct task *task, struct error *err)
{
    bool taken = true;
    lock_take(&lane->lock);
    if (lane->running >= (pool->options.limit + 1) / 2)
        TAILQ_INSERT_TAIL(&lane->waiting, task, link);
    else if ((taken = thread_pool_submit(pool, task, err)))
        lane->running++;
    lock_release(&lane->lock);
    return taken;
}

struct task *lane_leave(struct lane *lane)
{
    lock_take(&lane->lock);
    struct task *next = TAILQ_FIRST(&lane->waiting);
    if (next)
        TAILQ_REMOVE(&lane->waiting, next, link);
    else
        lane->running--;
    lock_release(&lane->lock);
    return next;
}
