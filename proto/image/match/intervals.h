/*
 * The intervals of a layer, which say for any point which of the layer's records answers for it.
 *
 * The records with one key, apart from their ranges, form a group; a table without a key has one.
 * Addresses have a group for each kind. A hash index (index.h) finds a group by its name, which is
 * that key, and then for addresses a byte with the width. Each group is flattened:
 *
 *     head | name | starts | directory | rows | firsts | lasts | reaches | covered rows
 *
 * `starts` are sorted, and each begins an interval that lasts until the next. Its entry in `rows`
 * is the offset of the record that wins there, or 0. The `directory` makes a B-tree of the starts,
 * without pointers: each of its levels has every 16th point of the one before, up to a level of at
 * most 16. In a large group the starts begin on a cache line.
 *
 * A layer knows nothing of the others, and its tombstones are flattened like its rows. So if no
 * upper layer has an interval at a point, the base's answer stands. Otherwise a winner may have
 * been deleted, and what it covered answers instead. For that, the last four arrays list the
 * records that lose somewhere, the weakest first. `reaches` is a Fenwick tree, whose nodes are
 * uint32_t that say which of their `lasts` is the greatest. Without `to` they are empty, since the
 * interval before is then the next best.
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
    NODE_BITS = 4,
    NODE_POINTS = 1 << NODE_BITS,
    FEWEST_ALIGNED_STARTS = 256,
};

struct group_head {
    uint32_t name_size;
    uint32_t count; /* of intervals */
    uint32_t covered;
};

/* Where a group's arrays lie, from its head on. */
struct group_layout {
    unsigned height; /* how many levels the directory has */
    uint64_t starts;
    uint64_t root; /* the highest level, which may be the starts */
    uint64_t rows;
    uint64_t firsts;
    uint64_t lasts;
    uint64_t reaches;
    uint64_t covered_rows;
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

/* How many points a level has, in a group of `count` intervals. Level 0 is the starts. */
ALWAYS_INLINE uint32_t level_size(uint32_t count, unsigned level)
{
    return (uint32_t)((count + (UINT64_C(1) << NODE_BITS * level) - 1) >> NODE_BITS * level);
}

/* `group` is where the head lies, in a section that starts on a cache line. */
ALWAYS_INLINE struct group_layout group_layout_of(const char *group, struct group_head head,
                                                  unsigned width, unsigned row_size)
{
    struct group_layout at = {.starts = group_align(sizeof head + (uint64_t)head.name_size)};
    if (head.count >= FEWEST_ALIGNED_STARTS)
        at.starts += -((uintptr_t)group + at.starts) % CACHE_LINE;
    at.root = at.starts;
    uint32_t size = head.count;
    for (; size > NODE_POINTS; size = level_size(size, 1), at.height++)
        at.root += (uint64_t)size * width;
    at.rows = at.root + (uint64_t)size * width;
    at.firsts = at.rows + (uint64_t)head.count * row_size;
    at.lasts = at.firsts + (uint64_t)head.covered * width;
    at.reaches = at.lasts + (uint64_t)head.covered * width;
    at.covered_rows = at.reaches + (uint64_t)head.covered * sizeof(uint32_t);
    at.end = group_align(at.covered_rows + (uint64_t)head.covered * row_size);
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

/* Only as much of the point as its width holds, which is enough for stored_is_after. */
ALWAYS_INLINE struct point point_load(const char *at, unsigned width)
{
    struct point point = {0};
    uint32_t narrow;
    if (width != WIDTH_IPV4) {
        memcpy((char *)(&point + 1) - width, at, width);
        return point;
    }
    memcpy(&narrow, at, sizeof narrow);
    return (struct point){.low = narrow ^ UINT32_C(1) << 31};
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
    struct point stored = point_load(at, width);
    if (width == WIDTH_IPV4)
        return stored.low > (uint32_t)point->low;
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
