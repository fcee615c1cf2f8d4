#include "daemon/runtime/epochs.h"

#include <stdlib.h>
#include <unistd.h>

enum { RECHECK_MICROSECONDS = 100 };

/* Freeing one object may defer the freeing of another, so this repeats until none is left. */
static void free_deferred(struct epochs *epochs)
{
    for (struct deferred_free *list; (list = atomic_exchange(&epochs->deferred, NULL));) {
        while (list) {
            struct deferred_free *deferred = list;
            list = list->next;
            deferred->free(deferred);
        }
    }
}

static void reclaim(void *argument)
{
    struct epochs *epochs = argument;
    while (!epochs->stopping) {
        sem_wait(&epochs->wake);
        free_deferred(epochs);
    }
}

bool epochs_start(struct epochs *epochs, unsigned loops, struct error *err)
{
    size_t size = loops * sizeof(struct loop_epoch);
    *epochs = (struct epochs){aligned_alloc(alignof(struct loop_epoch), size), .loops = loops};
    if (!epochs->of_loop)
        return error_no_memory(err);
    sem_init(&epochs->wake, 0, 0);
    memset(epochs->of_loop, 0, size);
    epochs->has_thread =
        thread_start(&epochs->thread, "reclaim", THREAD_BACKGROUND, reclaim, epochs, err);
    return epochs->has_thread;
}

void epochs_stop(struct epochs *epochs)
{
    epochs->stopping = true;
    if (epochs->has_thread) {
        sem_post(&epochs->wake);
        pthread_join(epochs->thread, NULL);
    }
    free_deferred(epochs);
    free(epochs->of_loop);
}

void epochs_synchronize(struct epochs *epochs)
{
    for (unsigned loop = 0; loop < epochs->loops; loop++) {
        atomic_uint_fast64_t *count = &epochs->of_loop[loop].count;
        uint_fast64_t seen = *count;
        while (seen % 2 == 1 && *count == seen)
            usleep(RECHECK_MICROSECONDS);
    }
}

void epochs_defer_free(struct epochs *epochs, struct deferred_free *deferred)
{
    struct deferred_free *first = epochs->deferred;
    do
        deferred->next = first;
    while (!atomic_compare_exchange_weak(&epochs->deferred, &first, deferred));
    sem_post(&epochs->wake);
}
