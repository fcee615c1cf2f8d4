/*
 * The cells of an entry, in column order. A slot is a column's number after the key columns. The
 * first byte says what follows:
 *
 *       0..175  nothing: it is a code in the column's dictionary
 *     176..183  the low byte of one of the next 2,048 codes
 *     184       a varint, for the codes after those
 *     185       a varint: how many slots the row lacks here
 *     186, 187  a varint size, then JSON or a string
 *     188..207  0 to 19 bytes of JSON
 *     208..255  0 to 47 bytes of a string
 *
 * A string is escaped but has no quotes, so an answer is a copy. The dictionary section is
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
    /* The most that a cell and the gap before it take beyond their text. */
    CELL_OVERHEAD = 2 * (1 + VARINT_MAX),
};

struct value {
    struct text text;
    uint32_t slot;
    bool string;
};

/* A finished dictionary. */
struct lexicon {
    const uint32_t *firsts;
    const uint32_t *offsets;
    const char *values;
};

static inline struct lexicon lexicon_at(const char *section, uint32_t slots)
{
    const uint32_t *firsts = (const uint32_t *)section;
    const uint32_t *offsets = firsts + slots + 1;
    return (struct lexicon){firsts, offsets, (const char *)(offsets + firsts[slots])};
}

struct cells {
    const char *at;
    const char *end;
    uint32_t slot;
    bool lone_string;
};

ALWAYS_INLINE struct cells cells_of(struct entry entry)
{
    const char *start = entry.bytes.data;
    return (struct cells){start, start + entry.bytes.size, 0, entry.lone_string};
}

ALWAYS_INLINE struct value cell_take_text(const char **at, uint32_t slot)
{
    unsigned lead = (uint8_t)(*(*at)++);
    if (lead >= LEAD_STRING)
        return (struct value){bytes_take(at, lead - LEAD_STRING), slot, true};
    size_t size = lead >= LEAD_JSON ? lead - LEAD_JSON : varint_take(at);
    return (struct value){bytes_take(at, size), slot, lead == LEAD_LONG_STRING};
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

ALWAYS_INLINE bool cells_next(struct cells *cells, const struct lexicon *lexicon,
                              struct value *value)
{
    if (cells->lone_string) {
        *value = (struct value){text_between(cells->at, cells->end), 0, true};
        *cells = (struct cells){cells->end, cells->end, 1, false};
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
        uint32_t code = lexicon->firsts[slot] + cell_take_code(&cells->at);
        const char *stored = lexicon->values + lexicon->offsets[code];
        *value = cell_take_text(&stored, slot);
    }
    return true;
}

/* Moves forward to a slot. False if the row lacks it; then `value` is the next cell, if any. */
ALWAYS_INLINE bool cells_seek(struct cells *cells, const struct lexicon *lexicon, uint32_t slot,
                              struct value *value)
{
    for (struct cells ahead = *cells; cells_next(&ahead, lexicon, value) && value->slot <= slot;) {
        *cells = ahead;
        if (value->slot == slot)
            return true;
    }
    return false;
}

/* These return the end of what they wrote. */
ALWAYS_INLINE char *cell_put_text(char *at, const struct value *value)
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

ALWAYS_INLINE char *cell_put_code(char *at, uint32_t code)
{
    if (code >= FIRST_LONG_CODE) {
        *at++ = (char)LEAD_LONG_CODE;
        return varint_put(at, code - FIRST_LONG_CODE);
    }
    if (code >= LEAD_PAIR_CODE) {
        code -= LEAD_PAIR_CODE;
        *at++ = (char)(LEAD_PAIR_CODE + code / 256);
    }
    *at++ = (char)code;
    return at;
}

ALWAYS_INLINE char *cell_put_gap(char *at, uint32_t slots)
{
    *at++ = (char)LEAD_GAP;
    return varint_put(at, slots);
}
