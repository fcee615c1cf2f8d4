/* Percent-encoding. */
#pragma once

#include "proto/buffer.h"

/* Encodes all but A-Za-z0-9-._~ and, in a path, the slash. */
void percent_append_encoded(struct buffer *out, struct text text, bool keep_slashes);

/* False if a % lacks its two hex digits; it is then copied as it stands. */
bool percent_append_decoded(struct buffer *out, struct text text, bool plus_is_space);

/* 0 to 15, or -1. */
static inline int hex_digit_value(char digit)
{
    /* A table, since a branch between digits and letters is mispredicted. */
    static const signed char values_plus_one[256] = {
        ['0'] = 1, 2,  3,  4,  5,  6,          7,  8,  9,  10, ['A'] = 11,
        12,        13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16};
    return values_plus_one[(unsigned char)digit] - 1;
}

/* The byte that the two hex digits at `at` stand for, or -1. */
int hex_byte_value(struct text text, size_t at);
