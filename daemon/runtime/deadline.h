/* Deadlines, in the milliseconds of monotonic_ms(). */
#pragma once

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#include "proto/text.h"

#define NEVER INT64_MAX

static inline int64_t earlier_of(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t later_of(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline void condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

/* `deadline` is in monotonic_ms(), or NEVER. */
static inline void condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                        int64_t deadline)
{
    struct timespec moment = {deadline / 1000, deadline % 1000 * 1000000};
    if (deadline == NEVER)
        pthread_cond_wait(condition, mutex);
    else
        pthread_cond_timedwait(condition, mutex, &moment);
}
