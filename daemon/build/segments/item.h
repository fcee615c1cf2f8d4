/*
 * An item is what the sorter, its spill files, the key registry and the parsed files all hold:
 *
 *     | hash 4 | id size 2 | payload size 2 | stored id | payload |
 *
 * Items are sorted by hash, then id. The hash spreads them evenly whatever the ids look like, and
 * the id settles ties, so even ids that were made to collide are sorted in O(n log n).
 */
#pragma once

#include <stdint.h>

#include "proto/error.h"

struct __attribute__((packed, may_alias)) sort_item {
    uint32_t hash;
    uint16_t id_size;
    uint16_t payload_size;
    char bytes[];
};

enum { MAX_ITEM_SIZE = sizeof(struct sort_item) + UINT16_MAX + UINT16_MAX };

/*
 * A line's payload is a byte of flags, then three bytes for each segment's number. A long line
 * takes several items.
 */
enum line_flag {
    LINE_STARTS = 1 << 0,  /* this is the line's first item */
    LINE_BARE_ID = 1 << 1, /* the file has the id as a bare JSON number such as 001 or 1.0 */
};
enum { SEGMENT_NUMBER_SIZE = 3, SEGMENTS_PER_ITEM = 1024 };

typedef bool item_visitor(void *context, const struct sort_item *item, struct error *err);

static inline size_t item_size(const struct sort_item *item)
{
    return sizeof *item + item->id_size + item->payload_size;
}

static inline struct text item_id(const struct sort_item *item)
{
    return (struct text){item->bytes, item->id_size};
}

static inline bool item_same_id(const struct sort_item *a, const struct sort_item *b)
{
    return a->hash == b->hash && text_equal(item_id(a), item_id(b));
}

static inline int item_compare(const struct sort_item *a, const struct sort_item *b)
{
    if (a->hash != b->hash)
        return a->hash < b->hash ? -1 : 1;
    return text_compare(item_id(a), item_id(b));
}

static inline bool item_has_flag(const struct sort_item *line, enum line_flag flag)
{
    return line->bytes[line->id_size] & flag;
}

static inline size_t item_segment_count(const struct sort_item *line)
{
    return line->payload_size / SEGMENT_NUMBER_SIZE;
}

static inline uint32_t item_segment(const struct sort_item *line, size_t index)
{
    /* One load, with the byte before the number shifted out. */
    uint32_t word;
    memcpy(&word, line->bytes + line->id_size + index * SEGMENT_NUMBER_SIZE, sizeof word);
    return word >> 8;
}

/* Also overwrites the byte after the number. */
static inline void item_set_segment(struct sort_item *line, size_t index, uint32_t number)
{
    memcpy(line->bytes + line->id_size + 1 + index * SEGMENT_NUMBER_SIZE, &number, sizeof number);
}
