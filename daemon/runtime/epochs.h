/*
 * Epoch-based reclamation, as in RCU: it lets the event loops read shared data without a lock.
 *
 * A loop uses a published pointer only between epoch_enter and epoch_leave. A writer replaces the
 * pointer and calls epochs_synchronize, which waits out the grace period; after that no loop can
 * still see the old data. A loop that drops the last reference to something passes it to
 * epochs_defer_free, because freeing a large block would stall its requests.
 */
#pragma once

#include <semaphore.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdint.h>

#include "daemon/base/thread.h"

/* Embedded in any object to which a loop may hold the last reference. */
struct deferred_free {
    struct deferred_free *next;
    void (*free)(struct deferred_free *deferred);
};

/* The count is odd while its loop is between epoch_enter and epoch_leave. */
struct loop_epoch {
    alignas(64) atomic_uint_fast64_t count;
};

struct epochs {
    struct loop_epoch *of_loop;
    unsigned loops;
    _Atomic(struct deferred_free *) deferred;
    sem_t wake;
    atomic_bool stopping;
    bool has_thread;
    pthread_t thread;
};

bool epochs_start(struct epochs *epochs, unsigned loops, struct error *err);

/* Frees whatever is still waiting. Call it also if epochs_start failed; all zeros is harmless. */
void epochs_stop(struct epochs *epochs);

static inline void epoch_enter(struct epochs *epochs, unsigned loop)
{
    atomic_fetch_add(&epochs->of_loop[loop].count, 1);
}

static inline void epoch_leave(struct epochs *epochs, unsigned loop)
{
    atomic_uint_fast64_t *count = &epochs->of_loop[loop].count;
    atomic_store_explicit(count, atomic_load_explicit(count, memory_order_relaxed) + 1,
                          memory_order_release);
}

/* Returns once no loop can still be using a pointer that was replaced before the call. Never call
 * it on a loop. */
void epochs_synchronize(struct epochs *epochs);

/* Has a background thread call `deferred->free`. Any thread may call it, and it never blocks. */
void epochs_defer_free(struct epochs *epochs, struct deferred_free *deferred);
