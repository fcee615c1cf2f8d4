/*
 * The intervals of a layer, which say for any point which of the layer's records answers for it.
 *
 * The records with one key, apart from their ranges, form a group; a table without a key has one.
 * Addresses have a group for each kind. A hash index (index.h) finds a group by its name, which is
 * that key, and then for addresses a byte with the width. Each group is flattened:
 *
 *     head | name | directory | starts | rows | firsts | lasts | reaches | covered rows
 *
 * `starts` are sorted, and each begins an interval that lasts until the next. Its entry in `rows`
 * is the offset of the record that wins there, or 0. A large IPv4 group has a `directory`, which
 * gives for the first bits of an address how many starts lie below those bits.
 *
 * A layer knows nothing of the others, and its tombstones are flattened like its rows. So if no
 * upper layer has an interval at a point, the base's answer stands. Otherwise a winner may have
 * been deleted, and what it covered answers instead. For that, the last four arrays list the
 * records that lose somewhere, the weakest first. `reaches` is a Fenwick tree of the greatest of
 * `lasts`. Without `to` they are empty, since the interval before is then the next best.
 *
 * Before the groups, a uint32_t says how many tombstones there are at most over any one point.
 */
#pragma once

#include "proto/image/match/point.h"
#include "proto/image/rows/layout.h"

#define INTERVALS_SECTION "intervals"
#define INTERVAL_INDEX_SECTION "interval index"

/* How many bytes a stored point has: its lowest. */
enum point_width { WIDTH_IPV4 = 4, WIDTH_TIME = 8, WIDTH_IPV6 = 16, WIDTH_NUMBER = 24 };

enum {
    FIRST_GROUP = sizeof(uint32_t),
    GROUP_ALIGNMENT = 4,
    INTERVALS_SLACK = 64, /* after the last group, for reads of whole vectors and words */
    FEWEST_WITH_DIRECTORY = 256,
    STARTS_A_DIRECTORY_ENTRY = 8,
};

struct group_head {
    uint32_t name_size;
    uint32_t count; /* of intervals */
    uint32_t covered;
};

/* Where a group's arrays lie, from its head on. */
struct group_layout {
    unsigned directory_bits; /* or 0 */
    uint64_t directory;
    uint64_t starts;
    uint64_t rows;
    uint64_t firsts; /* then `lasts`, `reaches` and their rows */
    uint64_t end;
};

/* How many bytes a record's offset takes, the lowest first. */
static inline unsigned intervals_row_size(const struct row_header *header)
{
    return (unsigned)(71 - __builtin_clzll(header->records.offset + header->records.size)) / 8;
}

ALWAYS_INLINE uint64_t group_align(uint64_t size)
{
    return (size + GROUP_ALIGNMENT - 1) & -(uint64_t)GROUP_ALIGNMENT;
}

ALWAYS_INLINE struct group_layout group_layout_of(struct group_head head, unsigned width,
                                                  unsigned row_size)
{
    struct group_layout at = {.directory = group_align(sizeof head + (uint64_t)head.name_size)};
    at.starts = at.directory;
    if (width == WIDTH_IPV4 && head.count >= FEWEST_WITH_DIRECTORY) {
        at.directory_bits = 32 - (unsigned)__builtin_clz(head.count / STARTS_A_DIRECTORY_ENTRY);
        at.starts += ((UINT64_C(1) << at.directory_bits) + 1) * sizeof(uint32_t);
    }
    at.rows = at.starts + (uint64_t)head.count * width;
    at.firsts = at.rows + (uint64_t)head.count * row_size;
    at.end = group_align(at.firsts + (uint64_t)head.covered * (3 * width + row_size));
    return at;
}

static inline bool intervals_are_of_addresses(const struct match_rules *rules)
{
    return rules->range_parts ? rules->type == POINT_IP : rules->reach == REACH_IP;
}

/* For addresses, that of IPv6. */
static inline unsigned intervals_width(const struct match_rules *rules)
{
    return intervals_are_of_addresses(rules) ? WIDTH_IPV6
           : rules->type == POINT_TIME       ? WIDTH_TIME
                                             : WIDTH_NUMBER;
}

/* The points that a width can store. */
static inline struct span width_span(unsigned width)
{
    switch (width) {
    case WIDTH_IPV4:
        return (struct span){point_of_address(IPV4_FIRST), point_of_address(IPV4_LAST)};
    case WIDTH_TIME:
        return (struct span){point_of_time(INT64_MIN), point_of_time(INT64_MAX)};
    case WIDTH_IPV6:
        return (struct span){point_of_address(0), point_of_address(~(ip_address)0)};
    default:
        return (struct span){POINT_LEAST, POINT_GREATEST};
    }
}

/* With its top bit flipped, since SSE2 compares only signed numbers. */
ALWAYS_INLINE int32_t ipv4_stored(struct point point)
{
    return (int32_t)((uint32_t)point.low ^ UINT32_C(1) << 31);
}

static inline char *point_store(char *at, struct point point, unsigned width)
{
    int32_t narrow = ipv4_stored(point);
    memcpy(at, width == WIDTH_IPV4 ? (char *)&narrow : (char *)(&point + 1) - width, width);
    return at + width;
}

ALWAYS_INLINE uint64_t stored_offset(const char *rows, uint64_t index, unsigned row_size)
{
    uint64_t word;
    memcpy(&word, rows + index * row_size, sizeof word);
    return le64toh(word) & ((UINT64_C(1) << 8 * row_size) - 1);
}

/* Splits a record's key, as it is looked up, into its group's key and its span. */
bool intervals_split_key(const struct key_style *style, struct text key, struct text *group,
                         struct span *span);

/* Questions whose points have one width. Those that are asked are listed in `which`. */
struct interval_questions {
    const struct text *names; /* of their groups; with `same_name`, one for all */
    bool same_name;
    const struct point *points;
    unsigned width;
    uint8_t which[IMAGE_WINDOW];
    size_t count;
};

/* Sets `rows` for the questions that are asked. */
void intervals_search(const struct image *image, const struct interval_questions *questions,
                      row_id *rows, struct buffer *scratch);

/* The answer to one question, whatever the upper layers have deleted. `groups` has its group in
 * each layer, or NULL. */
row_id intervals_resolve(const struct image *image, const char *const *groups, struct point point,
                         unsigned width, struct buffer *scratch);

/* Whether the point that is stored at `at` is greater. */
ALWAYS_INLINE bool stored_is_after(const char *at, const struct point *point, unsigned width)
{
    if (width == WIDTH_IPV4) {
        int32_t narrow;
        memcpy(&narrow, at, sizeof narrow);
        return narrow > ipv4_stored(*point);
    }
    struct point stored = {0};
    memcpy((char *)(&stored + 1) - width, at, width);
    return width == WIDTH_TIME   ? stored.low > point->low
           : width == WIDTH_IPV6 ? point_rest(stored) > point_rest(*point)
                                 : point_less(*point, stored);
}

/* How many of the sorted points are not greater. */
ALWAYS_INLINE uint32_t stored_rank(const char *points, uint32_t count, const struct point *point,
                                   unsigned width)
{
    if (!count)
        return 0;
    uint32_t low = 0;
    for (uint32_t half; (half = count / 2); count -= half)
        low +=
            half & -(uint32_t)!stored_is_after(points + (size_t)(low + half) * width, point, width);
    return low + !stored_is_after(points + (size_t)low * width, point, width);
}
