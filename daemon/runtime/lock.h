/*
 * A mutex that knows who holds it. In the builds that the tests run under the sanitizers, the
 * INVARIANTs here and elsewhere are checked; in the default build they cost nothing.
 */
#pragma once

#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "daemon/runtime/deadline.h"

#ifdef CHECK_INVARIANTS
#define INVARIANT(condition) assert(condition)
#else
#define INVARIANT(condition) ((void)sizeof(condition))
#endif

struct lock {
    pthread_mutex_t mutex;
    _Atomic pthread_t holder;
};

static inline void lock_init(struct lock *lock)
{
    *lock = (struct lock){.mutex = PTHREAD_MUTEX_INITIALIZER};
}

static inline bool lock_is_held(const struct lock *lock)
{
    return atomic_load_explicit(&lock->holder, memory_order_relaxed) == pthread_self();
}

static inline void lock_take(struct lock *lock)
{
    INVARIANT(!lock_is_held(lock));
    pthread_mutex_lock(&lock->mutex);
    atomic_store_explicit(&lock->holder, pthread_self(), memory_order_relaxed);
}

static inline bool lock_try(struct lock *lock)
{
    if (pthread_mutex_trylock(&lock->mutex) != 0)
        return false;
    atomic_store_explicit(&lock->holder, pthread_self(), memory_order_relaxed);
    return true;
}

static inline void lock_release(struct lock *lock)
{
    INVARIANT(lock_is_held(lock));
    atomic_store_explicit(&lock->holder, 0, memory_order_relaxed);
    pthread_mutex_unlock(&lock->mutex);
}

/* Releases the lock until `condition` is signalled or `deadline` has come: monotonic_ms(), or
 * NEVER. */
static inline void lock_wait(struct lock *lock, pthread_cond_t *condition, int64_t deadline)
{
    INVARIANT(lock_is_held(lock));
    struct timespec moment = {deadline / 1000, deadline % 1000 * 1000000};
    if (deadline == NEVER)
        pthread_cond_wait(condition, &lock->mutex);
    else
        pthread_cond_clockwait(condition, &lock->mutex, CLOCK_MONOTONIC, &moment);
    atomic_store_explicit(&lock->holder, pthread_self(), memory_order_relaxed);
}
