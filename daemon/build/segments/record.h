/*
 * What the sorter, its spill files, the key registry and the parsed-file cache all hold:
 *
 *     | hash 4 | id size 2 | payload size 2 | stored id | payload |
 *
 * Records are in order by hash, then id. The hash spreads them evenly whatever the ids look like,
 * and the id settles ties, so ids made to collide cost a logarithm and no more.
 */
#pragma once

#include <stdint.h>

#include "proto/error.h"

struct __attribute__((packed, may_alias)) record {
    uint32_t hash;
    uint16_t id_size;
    uint16_t payload_size;
    char bytes[];
};

enum { MAX_RECORD_SIZE = sizeof(struct record) + UINT16_MAX + UINT16_MAX };

/*
 * A line's payload is a byte of flags, then three bytes for each segment's number. A long line
 * takes several records.
 */
enum line_flag {
    LINE_STARTS = 1 << 0,  /* this is the line's first record */
    LINE_BARE_ID = 1 << 1, /* the file has the id as a bare JSON number such as 001 or 1.0 */
};
enum { SEGMENT_NUMBER_SIZE = 3, SEGMENTS_PER_RECORD = 1024 };

typedef bool record_visitor(void *context, const struct record *record, struct error *err);

static inline size_t record_size(const struct record *record)
{
    return sizeof *record + record->id_size + record->payload_size;
}

static inline struct text record_id(const struct record *record)
{
    return (struct text){record->bytes, record->id_size};
}

static inline struct text record_payload(const struct record *record)
{
    return (struct text){record->bytes + record->id_size, record->payload_size};
}

static inline bool record_same_id(const struct record *a, const struct record *b)
{
    return a->hash == b->hash && text_equal(record_id(a), record_id(b));
}

static inline int record_compare(const struct record *a, const struct record *b)
{
    if (a->hash != b->hash)
        return a->hash < b->hash ? -1 : 1;
    return text_compare(record_id(a), record_id(b));
}

static inline bool record_starts_line(const struct record *line)
{
    return line->bytes[line->id_size] & LINE_STARTS;
}

static inline bool record_has_bare_id(const struct record *line)
{
    return line->bytes[line->id_size] & LINE_BARE_ID;
}

static inline size_t record_segment_count(const struct record *line)
{
    return line->payload_size / SEGMENT_NUMBER_SIZE;
}

static inline uint32_t record_segment(const struct record *line, size_t index)
{
    /* One load, with the byte before the number shifted out. */
    uint32_t word;
    memcpy(&word, line->bytes + line->id_size + index * SEGMENT_NUMBER_SIZE, sizeof word);
    return word >> 8;
}

/* Also overwrites the byte after the number. */
static inline void record_set_segment(struct record *line, size_t index, uint32_t number)
{
    memcpy(line->bytes + line->id_size + 1 + index * SEGMENT_NUMBER_SIZE, &number, sizeof number);
}
