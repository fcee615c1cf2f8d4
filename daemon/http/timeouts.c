#include "daemon/http/timeouts.h"

enum {
    LINGER_MS = 2000,
    /* In a drain, a connection that has just opened or just had an answer may have a request on
     * its way. Closing at once would lose that. */
    DRAINING_FIRST_MS = 1000,
    DRAINING_NEXT_MS = 250,
    DRAINING_LINGER_MS = 250,
    EXPIRIES_PER_TURN = 16,
};

static uint64_t length_of(const struct server_shared *shared, enum timeout_kind kind)
{
    switch (kind) {
    case WAIT_FIRST:
        return shared->draining ? DRAINING_FIRST_MS : shared->limits.head_timeout_ms;
    case WAIT_NEXT:
        return shared->draining ? DRAINING_NEXT_MS : shared->limits.idle_ms;
    case WAIT_HEAD:
        return shared->limits.head_timeout_ms;
    case WAIT_LINGER:
        return shared->draining ? DRAINING_LINGER_MS : LINGER_MS;
    default:
        return shared->limits.idle_ms;
    }
}

static uint64_t due_at(const struct timeouts *timeouts, const struct timeout *timeout)
{
    return timeout->since + length_of(timeouts->shared, timeout->kind);
}

static struct timeout *earliest(const struct timeouts *timeouts)
{
    struct timeout *found = NULL;
    for (int kind = WAIT_FIRST; kind < WAIT_KINDS; kind++) {
        struct timeout *first = TAILQ_FIRST(&timeouts->queues[kind]);
        if (first && (!found || due_at(timeouts, first) < due_at(timeouts, found)))
            found = first;
    }
    return found;
}

static void on_timer(uv_timer_t *timer)
{
    struct timeouts *timeouts = CONTAINER_OF(timer, struct timeouts, timer);
    for (int i = 0; i < EXPIRIES_PER_TURN; i++) {
        struct timeout *timeout = earliest(timeouts);
        if (!timeout || due_at(timeouts, timeout) > uv_now(timer->loop))
            break;
        timeouts->expire(timeout);
    }
    timeouts->timer_due = UINT64_MAX;
    timeouts_rearm(timeouts);
}

/* The timer only ever moves earlier, so a request does not restart it. If it fires before
 * anything is due, on_timer sets it again. */
static void arm_timer(struct timeouts *timeouts, uint64_t due)
{
    if (due >= timeouts->timer_due)
        return;
    uint64_t now = uv_now(timeouts->timer.loop);
    timeouts->timer_due = due;
    uv_timer_start(&timeouts->timer, on_timer, due > now ? due - now : 1, 0);
}

void timeouts_init(struct timeouts *timeouts, uv_loop_t *loop, const struct server_shared *shared,
                   void (*expire)(struct timeout *timeout))
{
    *timeouts = (struct timeouts){.timer_due = UINT64_MAX, .shared = shared, .expire = expire};
    uv_timer_init(loop, &timeouts->timer);
    for (int kind = 0; kind < WAIT_KINDS; kind++)
        TAILQ_INIT(&timeouts->queues[kind]);
}

void timeouts_rearm(struct timeouts *timeouts)
{
    const struct timeout *timeout = earliest(timeouts);
    if (timeout)
        arm_timer(timeouts, due_at(timeouts, timeout));
}

void timeout_start(struct timeouts *timeouts, struct timeout *timeout, enum timeout_kind kind)
{
    timeout_cancel(timeouts, timeout);
    timeout->kind = kind;
    timeout->since = uv_now(timeouts->timer.loop);
    TAILQ_INSERT_TAIL(&timeouts->queues[kind], timeout, link);
    arm_timer(timeouts, due_at(timeouts, timeout));
}

void timeout_cancel(struct timeouts *timeouts, struct timeout *timeout)
{
    if (timeout->kind != WAIT_NONE)
        TAILQ_REMOVE(&timeouts->queues[timeout->kind], timeout, link);
    timeout->kind = WAIT_NONE;
}
