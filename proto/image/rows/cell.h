/*
 * The cells of a payload, in column order. A slot is a column's number after the key columns. A
 * cell's first byte says what follows:
 *
 *       0..175  nothing: it is a code in the column's dictionary
 *     176..183  the low byte of one of the next 2,048 codes
 *     184       a varint, for the codes after those
 *     185       a varint: how many slots the row lacks here
 *     186, 187  a varint size, then JSON or a string
 *     188..207  0 to 19 bytes of JSON
 *     208..255  0 to 47 bytes of a string
 *
 * A string is escaped but has no quotes, so it is copied into answers as it is. The dictionary is
 *
 *     uint32_t firsts[slots + 1]   where each slot's codes start in `offsets`
 *     uint32_t offsets[]           where each code's value starts in `values`
 *     char     values[]            cells that are not codes
 */
#pragma once

#include "proto/image/rows/record.h"

enum {
    LEAD_PAIR_CODE = 176,
    LEAD_LONG_CODE = 184,
    LEAD_GAP,
    LEAD_LONG_JSON,
    LEAD_LONG_STRING,
    LEAD_JSON,
    LEAD_STRING = 208,
    FIRST_LONG_CODE = LEAD_PAIR_CODE + (LEAD_LONG_CODE - LEAD_PAIR_CODE) * 256,
};

struct cell_value {
    struct text text;
    uint32_t slot;
    bool string;
};

/* The dictionary section of an image. */
struct dictionary {
    const uint32_t *firsts;
    const uint32_t *offsets;
    const char *values;
};

static inline struct dictionary dictionary_at(const char *section, uint32_t slots)
{
    const uint32_t *firsts = (const uint32_t *)section;
    const uint32_t *offsets = firsts + slots + 1;
    return (struct dictionary){firsts, offsets, (const char *)(offsets + firsts[slots])};
}

/* Reads the cells of a payload in order. */
struct cell_reader {
    const char *at;
    const char *end;
    uint32_t slot;
    bool lone_string;
};

ALWAYS_INLINE struct cell_reader cells_of(struct payload payload)
{
    const char *start = payload.bytes.data;
    return (struct cell_reader){start, start + payload.bytes.size, 0, payload.lone_string};
}

ALWAYS_INLINE struct cell_value cell_take_text(const char **at, uint32_t slot)
{
    unsigned lead = (uint8_t)(*(*at)++);
    if (lead >= LEAD_STRING)
        return (struct cell_value){bytes_take(at, lead - LEAD_STRING), slot, true};
    size_t size = lead >= LEAD_JSON ? lead - LEAD_JSON : varint_take(at);
    return (struct cell_value){bytes_take(at, size), slot, lead == LEAD_LONG_STRING};
}

ALWAYS_INLINE uint32_t cell_take_code(const char **at)
{
    unsigned lead = (uint8_t)(*(*at)++);
    if (lead < LEAD_PAIR_CODE)
        return lead;
    if (lead == LEAD_LONG_CODE)
        return FIRST_LONG_CODE + (uint32_t)varint_take(at);
    return LEAD_PAIR_CODE + (lead - LEAD_PAIR_CODE) * 256 + (uint8_t)(*(*at)++);
}

ALWAYS_INLINE bool cells_next(struct cell_reader *cells, const struct dictionary *dictionary,
                              struct cell_value *value)
{
    if (cells->lone_string) {
        *value = (struct cell_value){text_between(cells->at, cells->end), 0, true};
        *cells = (struct cell_reader){cells->end, cells->end, 1, false};
        return true;
    }
    if (cells->at == cells->end)
        return false;
    if ((uint8_t)*cells->at == LEAD_GAP) {
        cells->at++;
        cells->slot += (uint32_t)varint_take(&cells->at);
    }
    uint32_t slot = cells->slot++;
    if ((uint8_t)*cells->at > LEAD_GAP) {
        *value = cell_take_text(&cells->at, slot);
    } else {
        uint32_t code = dictionary->firsts[slot] + cell_take_code(&cells->at);
        const char *stored = dictionary->values + dictionary->offsets[code];
        *value = cell_take_text(&stored, slot);
    }
    return true;
}

/* Moves forward to a slot. False if the row lacks it; then `value` is the next cell, if any. */
ALWAYS_INLINE bool cells_seek(struct cell_reader *cells, const struct dictionary *dictionary,
                              uint32_t slot, struct cell_value *value)
{
    for (struct cell_reader ahead = *cells;
         cells_next(&ahead, dictionary, value) && value->slot <= slot;) {
        *cells = ahead;
        if (value->slot == slot)
            return true;
    }
    return false;
}

/* The most that a cell and the gap before it take beyond their text. */
enum { CELL_OVERHEAD = 2 * (1 + VARINT_MAX) };

/* These return the end of what they wrote. */
ALWAYS_INLINE char *cell_put_text(char *at, const struct cell_value *value)
{
    size_t size = value->text.size;
    if (size < (value->string ? 256 - LEAD_STRING : LEAD_STRING - LEAD_JSON)) {
        *at++ = (char)((value->string ? LEAD_STRING : LEAD_JSON) + size);
    } else {
        *at++ = (char)(value->string ? LEAD_LONG_STRING : LEAD_LONG_JSON);
        at = varint_put(at, size);
    }
    return bytes_put(at, value->text);
}

ALWAYS_INLINE char *cell_put_gap(char *at, uint32_t slots)
{
    *at++ = (char)LEAD_GAP;
    return varint_put(at, slots);
}
