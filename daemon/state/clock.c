#include "daemon/state/clock.h"

#include <stdlib.h>

#include "proto/timestamp.h"

enum {
    BELIEVED_STEP_MS = 60 * 1000,
    LONGEST_DOUBT_MS = 60 * 60 * 1000,
};

void clock_start(struct history_clock *clock, struct clock_reading last)
{
    int64_t monotonic = monotonic_ms();
    int64_t system = timestamp_now();
    int64_t trusted = last.trusted ?: system;
    int64_t now = later_of(system, trusted);
    *clock = (struct history_clock){
        .trusted_offset = trusted - monotonic,
        .now_offset = now - monotonic,
        .set_back = last.trusted && last.now > now + CLOCK_JITTER_MS ? last.now - trusted : 0,
    };
    lock_init(&clock->lock);
}

/* A step is believed once it has lasted as long as it is large, or an hour. */
static bool believes(struct history_clock *clock, int64_t step, int64_t monotonic)
{
    if (llabs(step) <= BELIEVED_STEP_MS)
        return true;
    if (llabs(step - clock->doubted_step) > BELIEVED_STEP_MS) {
        clock->doubted_step = step;
        clock->doubted_since = monotonic;
    }
    return monotonic - clock->doubted_since >= earlier_of(llabs(step), LONGEST_DOUBT_MS);
}

struct clock_reading clock_read_at(struct history_clock *clock, int64_t system, int64_t monotonic)
{
    int64_t offset = system - monotonic;
    if (believes(clock, offset - clock->trusted_offset, monotonic)) {
        clock->trusted_offset = offset;
        clock->doubted_step = 0;
    }
    offset = later_of(offset, clock->trusted_offset);
    if (offset < clock->now_offset - CLOCK_JITTER_MS)
        clock->set_back += clock->now_offset - offset;
    clock->now_offset = offset;
    return (struct clock_reading){monotonic + offset, system, monotonic + clock->trusted_offset,
                                  clock->set_back};
}

struct clock_reading clock_read(struct history_clock *clock)
{
    lock_take(&clock->lock);
    struct clock_reading reading = clock_read_at(clock, timestamp_now(), monotonic_ms());
    lock_release(&clock->lock);
    return reading;
}
