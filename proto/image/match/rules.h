/* The rules by which a table's keys match more than themselves. All zeros for equal keys. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* These numbers are stored, and are part of version ids. */
enum key_reach { REACH_ITSELF, REACH_IP, REACH_DOMAIN, REACH_PREFIX };
enum point_type { POINT_NUMBER, POINT_TIME, POINT_IP };

struct match_rules {
    enum key_reach reach;
    uint32_t range_parts; /* the last key columns that are a range: none, `from`, or also `to` */
    enum point_type type; /* of that range */
    bool to_exclusive;
};

/* Between a key and the ends of its range, as in A1/2026-03-01/2026-03-31. No point holds it. */
#define RANGE_SEPARATOR '/'

static inline bool match_is_exact(const struct match_rules *rules)
{
    return rules->reach == REACH_ITSELF && !rules->range_parts;
}

/* Whether the rows are found by intervals (intervals.h), rather than in the index of their keys. */
static inline bool match_has_intervals(const struct match_rules *rules)
{
    return rules->range_parts || rules->reach == REACH_IP;
}

/* Whether a question is tried under several keys, at the lengths that occur (candidates.h). */
static inline bool match_has_lengths(const struct match_rules *rules)
{
    return rules->reach != REACH_ITSELF;
}

/* The rules as seven bits, and back. */
static inline uint32_t match_rules_bits(const struct match_rules *rules)
{
    return rules->reach | rules->range_parts << 2 | rules->type << 4 |
           (uint32_t)rules->to_exclusive << 6;
}

static inline struct match_rules match_rules_of_bits(uint32_t bits)
{
    return (struct match_rules){(enum key_reach)(bits & 3), bits >> 2 & 3,
                                (enum point_type)(bits >> 4 & 3), bits >> 6 & 1};
}
