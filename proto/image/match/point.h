/*
 * Numbers, times and addresses as points on a line: integers of 192 bits that compare as their
 * values do. The point after the end of a range is then always that end plus one.
 *
 *     time, address   `high` is 1; the rest is the milliseconds plus 2^63, or the address
 *     number          `high` has the sign and the exponent; the rest is twice its first 38 digits,
 *                     plus one if more follow. All bits of a negative number are inverted.
 */
#pragma once

#include "proto/image/match/ip.h"
#include "proto/image/match/rules.h"

struct point {
    uint64_t high;
    uint64_t middle;
    uint64_t low;
};

/* The open ends. No value is read as either, so the first also stands for what is unreadable. */
#define POINT_LEAST ((struct point){0, 0, 0})
#define POINT_GREATEST ((struct point){UINT64_MAX, UINT64_MAX, UINT64_MAX})

/* The points from `first` to `last`, with both. It is empty if `last` is less. */
struct span {
    struct point first;
    struct point last;
};

ALWAYS_INLINE unsigned __int128 point_rest(struct point point)
{
    return (unsigned __int128)point.middle << 64 | point.low;
}

ALWAYS_INLINE struct point point_make(uint64_t high, unsigned __int128 rest)
{
    return (struct point){high, (uint64_t)(rest >> 64), (uint64_t)rest};
}

ALWAYS_INLINE bool point_less(struct point a, struct point b)
{
    return (a.high < b.high) | ((a.high == b.high) & (point_rest(a) < point_rest(b)));
}

ALWAYS_INLINE bool point_equal(struct point a, struct point b)
{
    return a.high == b.high && point_rest(a) == point_rest(b);
}

ALWAYS_INLINE bool point_is_readable(struct point point)
{
    return point.high;
}

static inline struct point point_after(struct point point)
{
    return point_make(point.high + !(point_rest(point) + 1), point_rest(point) + 1);
}

static inline struct point point_before(struct point point)
{
    return point_make(point.high - !point_rest(point), point_rest(point) - 1);
}

ALWAYS_INLINE struct point point_of_address(ip_address address)
{
    return point_make(1, address);
}

ALWAYS_INLINE struct point point_of_time(int64_t moment)
{
    return point_make(1, (uint64_t)moment ^ UINT64_C(1) << 63);
}

ALWAYS_INLINE bool point_is_ipv4(struct point point)
{
    return point.high == 1 && ip_is_v4(point_rest(point));
}

/* Whether `a` answers rather than `b` where both hold: the later start, then the earlier end. */
ALWAYS_INLINE bool span_wins(const struct span *a, const struct span *b)
{
    return point_equal(a->first, b->first) ? point_less(a->last, b->last)
                                           : point_less(b->first, a->first);
}

static inline struct span span_of_prefix(struct ip_prefix prefix)
{
    return (struct span){point_of_address(prefix.address),
                         point_of_address(prefix.address | ip_host_mask(prefix.length))};
}

/* POINT_LEAST if the text is not of that type. */
struct point point_read(enum point_type type, struct text text);

/* "number", "time" or "ip", as the settings have it. */
const char *point_type_name(enum point_type type);

enum range_fault {
    RANGE_FINE,
    RANGE_BAD_FROM,
    RANGE_BAD_TO,
    RANGE_INVERTED,
    RANGE_MIXED, /* one end is IPv4 and the other IPv6 */
};

/* Reads the ends of a row's range, of which an empty one is open. With `out`, it also appends their
 * one spelling, so that equal ranges are equal keys. */
enum range_fault range_read(const struct match_rules *rules, struct text from, struct text to,
                            struct span *span, struct buffer *out);
