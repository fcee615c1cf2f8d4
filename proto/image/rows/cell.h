/*
 * The cells of a payload, in column order. A slot is a column's number after the key columns. A
 * cell's first byte says what follows:
 *
 *       0..175  nothing: it is a code in the column's dictionary
 *     176..183  the low byte of one of the next 2,048 codes
 *     184       a varint, for the codes after those
 *     185       a varint: how many slots the row lacks here; or 0: the next cell is not packed
 *     186, 187  a varint size, then JSON or a string
 *     188..207  0 to 19 bytes of JSON
 *     208..255  0 to 47 bytes of a string
 *
 * A string is escaped but has no quotes, so it is copied into answers as it is. The dictionary is
 *
 *     uint32_t firsts[slots + 1]   where each slot's codes start in `offsets`
 *     uint32_t offsets[]           where each code's value starts in `values`
 *     char     values[]            cells that are neither codes nor packed
 *
 * A column of a packed layer may have a codec (codec.h) for its strings or for its other JSON. Its
 * cells of that type, a lone string too, then hold packed bytes. The section of codecs is
 *
 *     uint32_t places[slots + 1]   where in it the keys' codec and each slot's starts, or 0
 *     the codecs
 */
#pragma once

#include "proto/image/rows/codec.h"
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

/* What the cells of a layer refer to. */
struct dictionary {
    const uint32_t *firsts;
    const uint32_t *offsets;
    const char *values;
    const char *codecs; /* or NULL */
    uint32_t slots;
    uint32_t slack; /* how far past the values one may read: 0 or VECTOR_SIZE */
};

static inline struct dictionary dictionary_at(const char *section, uint32_t slots)
{
    const uint32_t *firsts = (const uint32_t *)section;
    const uint32_t *offsets = firsts + slots + 1;
    return (struct dictionary){.firsts = firsts,
                               .offsets = offsets,
                               .values = (const char *)(offsets + firsts[slots]),
                               .slots = slots};
}

/* Copies the text of a layer's cell into room for VECTOR_SIZE more bytes, and returns its end. The
 * sizes of short cells are unpredictable, so those are all copied in one move. */
ALWAYS_INLINE char *cell_copy(char *to, struct text text, const struct dictionary *dictionary)
{
    if (text.size >= dictionary->slack)
        return bytes_put(to, text);
    memcpy(to, text.data, VECTOR_SIZE);
    return to + text.size;
}

enum { KEY_CODEC, FIRST_SLOT_CODEC };

/* NULL unless that codec exists and packs this type. */
ALWAYS_INLINE const struct codec *dictionary_codec(const struct dictionary *dictionary,
                                                   uint32_t number, bool string)
{
    if (!dictionary->codecs || number > dictionary->slots)
        return NULL;
    uint32_t place = ((const uint32_t *)dictionary->codecs)[number];
    const struct codec *codec = (const struct codec *)(dictionary->codecs + place);
    return place && codec->string == string ? codec : NULL;
}

/* Reads the cells of a payload in order. */
struct cell_reader {
    const char *at;
    const char *end;
    uint32_t slot;
    bool lone_string;

    /* Of the latest cell. */
    enum { STORED_AS_USUAL, STORED_UNPACKED, STORED_AS_CODE } stored;
    uint32_t code;
};

ALWAYS_INLINE struct cell_reader cells_of(struct payload payload)
{
    return (struct cell_reader){.at = payload.bytes.data,
                                .end = payload.bytes.data + payload.bytes.size,
                                .lone_string = payload.lone_string};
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

/* Takes the next cell as it is stored. For a code, `value` gets only its slot. */
ALWAYS_INLINE bool cells_take(struct cell_reader *cells, struct cell_value *value)
{
    cells->stored = STORED_AS_USUAL;
    if (cells->lone_string) {
        *value = (struct cell_value){text_between(cells->at, cells->end), 0, true};
        *cells = (struct cell_reader){.at = cells->end, .end = cells->end, .slot = 1};
        return true;
    }
    if (cells->at >= cells->end)
        return false;
    while ((uint8_t)*cells->at == LEAD_GAP) {
        cells->at++;
        uint32_t gap = (uint32_t)varint_take(&cells->at);
        cells->slot += gap;
        cells->stored = gap ? cells->stored : STORED_UNPACKED;
    }
    if ((uint8_t)*cells->at > LEAD_GAP) {
        *value = cell_take_text(&cells->at, cells->slot++);
    } else {
        *value = (struct cell_value){TEXT(""), cells->slot++, false};
        cells->stored = STORED_AS_CODE;
        cells->code = cell_take_code(&cells->at);
    }
    return true;
}

/* Where `offsets` has the latest cell's code. NULL for one that is not in the dictionary, which is
 * what the zeros of a truncated file may read as. */
ALWAYS_INLINE const uint32_t *cells_entry(const struct cell_reader *cells,
                                          const struct dictionary *dictionary)
{
    uint32_t slot = cells->slot - 1;
    if (UNLIKELY(slot >= dictionary->slots))
        return NULL;
    uint64_t entry = (uint64_t)dictionary->firsts[slot] + cells->code;
    return LIKELY(entry < dictionary->firsts[slot + 1]) ? dictionary->offsets + entry : NULL;
}

ALWAYS_INLINE bool cells_resolve(const struct cell_reader *cells,
                                 const struct dictionary *dictionary, struct cell_value *value)
{
    if (cells->stored != STORED_AS_CODE)
        return true;
    const uint32_t *entry = cells_entry(cells, dictionary);
    if (UNLIKELY(!entry))
        return false;
    const char *stored = dictionary->values + *entry;
    *value = cell_take_text(&stored, value->slot);
    return true;
}

/* In a packed layer the text may be packed: see cells_codec. */
ALWAYS_INLINE bool cells_next(struct cell_reader *cells, const struct dictionary *dictionary,
                              struct cell_value *value)
{
    return cells_take(cells, value) && cells_resolve(cells, dictionary, value);
}

/* Moves forward to a slot. False if the row lacks it; then `value` has the next cell's, if any. */
ALWAYS_INLINE bool cells_seek(struct cell_reader *cells, const struct dictionary *dictionary,
                              uint32_t slot, struct cell_value *value)
{
    for (struct cell_reader ahead = *cells; cells_take(&ahead, value) && value->slot <= slot;) {
        *cells = ahead;
        if (value->slot == slot)
            return cells_resolve(cells, dictionary, value);
    }
    return false;
}

/* What the latest cell is packed with, or NULL. */
ALWAYS_INLINE const struct codec *cells_codec(const struct cell_reader *cells,
                                              const struct dictionary *dictionary,
                                              const struct cell_value *value)
{
    if (cells->stored != STORED_AS_USUAL)
        return NULL;
    return dictionary_codec(dictionary, FIRST_SLOT_CODEC + value->slot, value->string);
}

/* The most that a cell and the gap before it take beyond their text. */
enum { CELL_OVERHEAD = 2 * (1 + VARINT_MAX) };

/* These return the end of what they wrote. */
ALWAYS_INLINE char *cell_put_head(char *at, size_t size, bool string)
{
    if (size < (string ? 256 - LEAD_STRING : LEAD_STRING - LEAD_JSON)) {
        *at++ = (char)((string ? LEAD_STRING : LEAD_JSON) + size);
        return at;
    }
    *at++ = (char)(string ? LEAD_LONG_STRING : LEAD_LONG_JSON);
    return varint_put(at, size);
}

ALWAYS_INLINE char *cell_put_text(char *at, const struct cell_value *value)
{
    return bytes_put(cell_put_head(at, value->text.size, value->string), value->text);
}

ALWAYS_INLINE char *cell_put_gap(char *at, uint32_t slots)
{
    *at++ = (char)LEAD_GAP;
    return varint_put(at, slots);
}
