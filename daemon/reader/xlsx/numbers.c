#include "daemon/reader/xlsx/numbers.h"

#include <math.h>
#include <stdlib.h>

enum {
    /* Any decimal of this many digits is the shortest spelling of its double. */
    EXACT_DIGITS = 15,
    /* Day 0 of each epoch, and the years 1 to 9999, in days since 1970. */
    EPOCH_1900 = -25569,
    EPOCH_1904 = -24107,
    FIRST_DAY = -719162,
    LAST_DAY = 2932896,
    /* The 1900 epoch has a 29 February 1900, which never was. */
    FALSE_LEAP_DAY = 60,
    MS_PER_HOUR = 3600 * 1000,
    MS_PER_DAY = 24 * MS_PER_HOUR,
    NANOSECONDS_PER_MS = 1000 * 1000,
};

static const char *skip_digits(const char *at)
{
    while (*at >= '0' && *at <= '9')
        at++;
    return at;
}

/* Most numbers are stored as they are to be spelled, and an integer stays exact at any length. */
static bool is_shortest(struct text stored)
{
    const char *start = stored.data + (*stored.data == '-');
    const char *point = skip_digits(start);
    const char *end = stored.data + stored.size;
    if (point == start || (*start == '0' && point > start + 1))
        return false;
    return point == end ||
           (*point == '.' && point + 1 < end && skip_digits(point + 1) == end && end[-1] != '0' &&
            end - start <= EXACT_DIGITS + 1 && strncmp(start, "0.0000", 6) != 0);
}

/* Digits fill the pattern from the right, and those left over go before its first. */
static char *put_padded(char *at, double number, const char *pattern)
{
    char digits[TYPED_SIZE];
    ptrdiff_t count = typed_put_unsigned(digits, (uint64_t)round(fabs(number))) - digits;
    ptrdiff_t places = 0;
    for (const char *symbol = pattern; *symbol; symbol++)
        places += *symbol == PATTERN_DIGIT;
    if (number <= -0.5)
        *at++ = '-';
    for (const char *digit = digits; *pattern; pattern++) {
        if (*pattern != PATTERN_DIGIT)
            *at++ = *pattern;
        else if (--places >= count)
            *at++ = '0';
        while (*pattern == PATTERN_DIGIT && digit < digits + count - places)
            *at++ = *digit++;
    }
    return at;
}

/* As a time of day, but with as many hours as it takes. */
static char *put_duration(char *at, int64_t ms)
{
    if (ms < 0)
        *at++ = '-';
    ms = llabs(ms);
    if (ms < 10 * (int64_t)MS_PER_HOUR)
        *at++ = '0';
    at = typed_put_integer(at, ms / MS_PER_HOUR);
    char time[TYPED_SIZE];
    char *end = typed_put_time(time, ms % MS_PER_HOUR * NANOSECONDS_PER_MS);
    return mempcpy(at, time + 2, (size_t)(end - time - 2));
}

/* A format hides parts of a moment, but only a part that is zero is left out. NULL if it is none.
 */
static char *put_moment(char *at, double serial, enum number_kind kind, bool counts_from_1904)
{
    if (fabs(serial) > LAST_DAY - FIRST_DAY)
        return NULL;
    int64_t days = (int64_t)floor(serial);
    int64_t ms = llround((serial - floor(serial)) * MS_PER_DAY);
    if (kind == NUMBER_DURATION)
        return put_duration(at, days * MS_PER_DAY + ms);
    days += ms / MS_PER_DAY;
    int64_t time = ms % MS_PER_DAY * NANOSECONDS_PER_MS;
    if (days == 0 && (kind == NUMBER_TIME || !counts_from_1904))
        return typed_put_time(at, time);
    days += counts_from_1904 ? EPOCH_1904 : EPOCH_1900 + (days > 0 && days < FALSE_LEAP_DAY);
    if (days < FIRST_DAY || days > LAST_DAY)
        return NULL;
    return kind == NUMBER_DATE && !time ? typed_put_date(at, days)
                                        : typed_put_timestamp(at, days, time);
}

bool spell_stored_number(struct text stored, const struct number_format *format,
                         bool counts_from_1904, char spelling[SPELLING_SIZE], struct cell *cell)
{
    cell->text = stored;
    cell->kind = CELL_NUMBER;
    bool is_spelled = is_shortest(stored);
    if (is_spelled && format->kind == NUMBER_PLAIN)
        return true;
    char *end;
    double number = strtod(stored.data, &end);
    if (end != stored.data + stored.size)
        return false;
    end = NULL;
    if (format->kind == NUMBER_PADDED)
        end = fabs(number) <= 0x1p53 ? put_padded(spelling, number, format->pattern) : NULL;
    else if (format->kind != NUMBER_PLAIN && isfinite(number))
        end = put_moment(spelling, number, format->kind, counts_from_1904);
    if (!end && is_spelled)
        return true;
    if (end || !isfinite(number))
        cell->kind = CELL_TEXT;
    cell->text = text_between(spelling, end ?: typed_put_float(spelling, number, FLOAT_DOUBLE));
    return true;
}
