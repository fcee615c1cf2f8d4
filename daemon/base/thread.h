/* Starts named threads, at normal or at background priority. */
#pragma once

#include <pthread.h>

#include "proto/error.h"

enum thread_priority {
    THREAD_NORMAL,
    THREAD_BACKGROUND, /* gives way to the event loops */
};

/* The thread blocks all signals. `name` is a literal of at most 15 bytes. */
bool thread_start(pthread_t *thread, const char *name, enum thread_priority priority,
                  void (*run)(void *), void *argument, struct error *err);
