/*
 * The clock of the histories: the system's, except that a step of it is doubted for a while. So a
 * clock that is wrong for some minutes deletes nothing and leaves the timelines right.
 *
 * The time in which no daemon ran looks like a step ahead, and is doubted as well. Any thread but
 * an event loop may read it.
 */
#pragma once

#include "daemon/runtime/lock.h"

/* Moments that lie less far ahead than this are left alone. */
enum { CLOCK_JITTER_MS = 1000 };

struct clock_reading {
    int64_t now;      /* for recording what happens: the later of the next two */
    int64_t system;   /* timestamp_now() */
    int64_t trusted;  /* for deciding that something is old: it goes on steadily through a step */
    int64_t set_back; /* by how much `now` has stepped back in all */
};

struct history_clock {
    struct lock lock;
    int64_t trusted_offset; /* from monotonic_ms(), like the next */
    int64_t now_offset;
    int64_t set_back;
    int64_t doubted_step; /* or 0 */
    int64_t doubted_since;
};

/* Goes on from the last reading of an earlier run; from the system's clock if that has zeros. */
void clock_start(struct history_clock *clock, struct clock_reading last);

struct clock_reading clock_read(struct history_clock *clock);

/* The same, for given values of the system's two clocks. */
struct clock_reading clock_read_at(struct history_clock *clock, int64_t system, int64_t monotonic);

/* A moment that lies ahead was recorded before the clock was set back, and belongs that much
 * earlier. */
static inline int64_t moment_set_back(int64_t moment, int64_t now, int64_t step)
{
    return moment > now + CLOCK_JITTER_MS ? earlier_of(moment - step, now) : moment;
}
