/*
 * Limits how many large builds run at once, and so how much memory reloads add.
 *
 * A build reads its input in steps of 256 KiB, and needs a slot for each step after the first, so
 * small tables never wait. It holds the slot on a lease that each step renews. A download that
 * stalls or trickles loses the slot to a waiting build, and waits for one when more has arrived.
 */
#pragma once

#include "daemon/runtime/lock.h"
#include "proto/error.h"

enum { MOST_SLOTS = 4 };

struct slots {
    struct lock lock;
    pthread_cond_t freed;
    struct lease *holders[MOST_SLOTS];
    unsigned count;
};

/* One build's claim on a slot. Its thread sets the first two fields; the rest starts as zeros. */
struct lease {
    struct slots *slots;
    const atomic_bool *cancelled;
    uint64_t step_bytes;     /* input since the last step */
    bool stepped;            /* since the last pause */
    int64_t term;            /* when the last renewal ends */
    _Atomic int64_t expires; /* for other builds to read: `term` while paused, or else NEVER */
};

void slots_init(struct slots *slots, unsigned cores);

/* Accounts for more input, and may wait for a slot. Fails only with ERROR_CANCELLED. */
bool lease_advance(struct lease *lease, uint64_t bytes, struct error *err);

/* A build pauses its lease while it waits for its source. Only a paused lease can expire. */
void lease_resume(struct lease *lease);
void lease_pause(struct lease *lease);

/* Gives up the slot. The lease may then be used for other work. */
void lease_end(struct lease *lease);
