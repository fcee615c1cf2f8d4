/* Checking UTF-8. */
#pragma once

#include "proto/buffer.h"

/* The out-of-line part of utf8_character_size. */
size_t utf8_any_character_size(struct text text);

/* The size of the well-formed character that starts `text`, or 0. */
static inline size_t utf8_character_size(struct text text)
{
    /* After most first bytes, any byte that continues a character may follow. */
    const unsigned char *bytes = (const unsigned char *)text.data;
    if (text.size >= 3 && (bytes[1] & 0xC0) == 0x80) {
        if (bytes[0] >= 0xC2 && bytes[0] <= 0xDF)
            return 2;
        if (bytes[0] >= 0xE1 && bytes[0] <= 0xEC && (bytes[2] & 0xC0) == 0x80)
            return 3;
    }
    return utf8_any_character_size(text);
}

/* How many bytes at the start of `text` are well-formed. */
size_t utf8_valid_prefix(struct text text);

/* Appends `text` with U+FFFD for each byte that is not UTF-8. */
void utf8_append_repaired(struct buffer *out, struct text text);

/* Whether `text` is the start of a character that more bytes could complete. */
bool utf8_is_cut(struct text text);
