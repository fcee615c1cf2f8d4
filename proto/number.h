/* Gives a number of any length its one canonical spelling, as text, so no digit is ever lost. */
#pragma once

#include "proto/buffer.h"

/* Digits without a leading zero: already the one spelling of its value. */
static inline bool number_is_plain(struct text text)
{
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] < '0' || text.data[i] > '9')
            return false;
    return text.size == 1 || (text.size > 1 && text.data[0] != '0');
}

/* Such as 007 or -01, which the scanner accepts but JSON does not. */
static inline bool number_has_leading_zero(struct text text)
{
    size_t first = text.size && text.data[0] == '-';
    return text.size > first + 1 && text.data[first] == '0' && text.data[first + 1] >= '0' &&
           text.data[first + 1] <= '9';
}

/*
 * Appends the value of a JSON number: 1 for 001, 1.0 and 10e-1. Text that is no number, or whose
 * exponent would make a long run of zeros, is appended as it is.
 */
void number_append_value(struct buffer *out, struct text text);

/* The same, but only if the value is spelled another way than `text`; else false. */
bool number_append_respelled(struct buffer *out, struct text text);

/*
 * Appends 555 for 555, 0555, +555 and 555.0. False, with nothing written, if it is no integer.
 * Only a `bare` JSON number may have an exponent: in a cell, 1.23E+11 is an id that a spreadsheet
 * has rounded.
 */
bool number_append_integer(struct buffer *out, struct text text, bool bare);

enum { SIGNIFICANT_DIGITS = 38 };

/* The value 0.digits times ten to the `exponent`. All zeros for zero. */
struct significand {
    unsigned __int128 digits; /* the first SIGNIFICANT_DIGITS, filled up with zeros */
    long exponent;
    bool negative;
    bool has_more; /* digits after those that are not 0 */
};

bool number_read_significand(struct text text, struct significand *number);
