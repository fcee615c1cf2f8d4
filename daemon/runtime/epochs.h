/* Freeing what the event loops read, without the loops ever waiting or freeing. */
#pragma once

#include <stdalign.h>
#include <stdatomic.h>

#include "daemon/base/thread.h"

/* Embedded in whatever a loop may be the last to release. */
struct deferred_free {
    struct deferred_free *next;
    void (*free)(struct deferred_free *garbage);
};

/* Odd while its loop may be using a published pointer. */
struct loop_phase {
    alignas(64) atomic_uint_fast64_t count;
};

struct epochs {
    struct loop_phase *phases;
    unsigned loops;
    _Atomic(struct deferred_free *) garbage;
    int wake_fd;
    atomic_bool stopping;
    pthread_t thread;
};

bool epochs_start(struct epochs *epochs, unsigned loops, struct error *err);

/* Frees what is left. */
void epochs_stop(struct epochs *epochs);

static inline void epoch_enter(struct epochs *epochs, unsigned loop)
{
    atomic_fetch_add(&epochs->phases[loop].count, 1);
}

static inline void epoch_leave(struct epochs *epochs, unsigned loop)
{
    atomic_uint_fast64_t *count = &epochs->phases[loop].count;
    atomic_store_explicit(count, atomic_load_explicit(count, memory_order_relaxed) + 1,
                          memory_order_release);
}

/* Returns once no loop can still be using a pointer that was replaced before the call. */
void epochs_synchronize(struct epochs *epochs);

/* Never blocks. */
void epochs_defer_free(struct epochs *epochs, struct deferred_free *garbage);
