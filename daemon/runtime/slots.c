#include "daemon/runtime/slots.h"

#include "daemon/runtime/cancel.h"
#include "daemon/runtime/thread_pool.h"
#include "proto/timestamp.h"

enum { STEP_BYTES = 256 << 10, TERM_MS = 500, RECHECK_MS = 100, FEWEST_SLOTS = 2 };

void slots_init(struct slots *slots, unsigned cores)
{
    *slots =
        (struct slots){.count = (unsigned)earlier_of(later_of(cores, FEWEST_SLOTS), MOST_SLOTS)};
    lock_init(&slots->lock);
    pthread_cond_init(&slots->freed, NULL);
}

static struct lease **slot_of(struct slots *slots, const struct lease *holder)
{
    for (unsigned i = 0; i < slots->count; i++)
        if (slots->holders[i] == holder)
            return &slots->holders[i];
    return NULL;
}

/* Keeps the lease's own slot, or takes a free one, or else one whose lease has expired. */
static bool take_slot(struct lease *lease)
{
    struct slots *slots = lease->slots;
    struct lease **slot = slot_of(slots, lease);
    if (!slot)
        slot = slot_of(slots, NULL);
    for (unsigned i = 0; !slot && i < slots->count; i++)
        if (slots->holders[i]->expires < monotonic_ms())
            slot = &slots->holders[i];
    if (slot)
        *slot = lease;
    return slot;
}

bool lease_advance(struct lease *lease, uint64_t bytes, struct error *err)
{
    struct slots *slots = lease->slots;
    lease->step_bytes += bytes;
    if (lease->step_bytes >= STEP_BYTES) {
        lease->step_bytes = 0;
        lease->stepped = true;
        task_begin_wait();
        lock_take(&slots->lock);
        while (!*lease->cancelled && !take_slot(lease))
            lock_wait(&slots->lock, &slots->freed, monotonic_ms() + RECHECK_MS);
        lock_release(&slots->lock);
        task_end_wait();
    }
    return check_cancelled(lease->cancelled, err);
}

void lease_resume(struct lease *lease)
{
    atomic_store_explicit(&lease->expires, NEVER, memory_order_relaxed);
}

void lease_pause(struct lease *lease)
{
    if (lease->stepped)
        lease->term = monotonic_ms() + TERM_MS;
    lease->stepped = false;
    atomic_store_explicit(&lease->expires, lease->term, memory_order_relaxed);
}

void lease_end(struct lease *lease)
{
    lease->step_bytes = 0;
    if (!lease->term && !lease->stepped)
        return;
    lock_take(&lease->slots->lock);
    struct lease **slot = slot_of(lease->slots, lease);
    if (slot) {
        *slot = NULL;
        pthread_cond_signal(&lease->slots->freed);
    }
    lock_release(&lease->slots->lock);
}
