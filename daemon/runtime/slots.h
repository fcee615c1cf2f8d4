/*
 * Limits how many large builds run at once, and so how much memory reloads add.
 *
 * A build needs a slot for each step of its input after the first, so small tables never queue.
 * It has the slot on a lease that each step renews: a download that stalls or trickles loses it
 * to the next in line, and queues again when more has come.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

#include "proto/error.h"

enum { MOST_SLOTS = 4 };

struct lease;

struct slots {
    pthread_mutex_t lock;
    pthread_cond_t freed;
    struct lease *holders[MOST_SLOTS];
    unsigned count;
};

/* One build's claim, for its own thread. The rest starts as zeros. */
struct lease {
    struct slots *slots;
    const atomic_bool *cancelled;
    uint64_t unpaid; /* input since the last step */
    bool stepped;
    int64_t term;
    _Atomic int64_t expires;
};

void slots_init(struct slots *slots, unsigned cores);

/* Accounts for more input, and may wait for a slot. Fails only with ERROR_CANCELLED. */
bool lease_advance(struct lease *lease, uint64_t bytes, struct error *err);

/* A lease runs out only while the build waits for its source: after the pause, until the resume. */
void lease_resume(struct lease *lease);
void lease_pause(struct lease *lease);

void lease_end(struct lease *lease);
