#include "proto/timestamp.h"

#include <stdio.h>
#include <time.h>

#include "proto/bytes.h"
#include "proto/number.h"

static int64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

int64_t timestamp_now(void)
{
    return clock_ns(CLOCK_REALTIME) / 1000000;
}

int64_t monotonic_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

int64_t monotonic_ms(void)
{
    return monotonic_ns() / 1000000;
}

/* As seconds this is the year 5138; as milliseconds, 1973. */
#define LEAST_MILLISECONDS INT64_C(100000000000)
#define YEAR_10000 INT64_C(253402300800000)

enum { DATE_SIZE = 10, DATE_AND_TIME_SIZE = 19 };

/* More than 99 if they are not two digits. */
ALWAYS_INLINE unsigned two_digits(const char *at)
{
    unsigned tens = (unsigned)at[0] - '0';
    unsigned ones = (unsigned)at[1] - '0';
    return tens > 9 || ones > 9 ? 100 : tens * 10 + ones;
}

static bool take_number(struct text *rest, int digits, int greatest, int *number)
{
    *number = 0;
    for (int i = 0; i < digits; i++) {
        if (!rest->size || (unsigned)rest->data[0] - '0' > 9)
            return false;
        *number = *number * 10 + *rest->data++ - '0';
        rest->size--;
    }
    return *number <= greatest;
}

/* Digits past the millisecond are dropped, so a moment never moves into the future. */
static bool take_fraction(struct text *rest, int *milliseconds)
{
    *milliseconds = 0;
    if (!rest->size || rest->data[0] != '.')
        return true;
    rest->data++;
    size_t before = --rest->size;
    for (int scale = 100, digit; take_number(rest, 1, 9, &digit); scale /= 10)
        *milliseconds += digit * scale;
    return rest->size < before;
}

/* Also +02 and +0200, as databases print them. */
static bool take_offset(struct text *rest, int *seconds)
{
    int hours;
    int minutes = 0;
    *seconds = 0;
    if (rest->size == 1 && (rest->data[0] == 'Z' || rest->data[0] == 'z'))
        rest->size = 0;
    if (!rest->size)
        return true;
    int sign = rest->data[0] == '-' ? -1 : 1;
    if (!text_take_any(rest, "+-") || !take_number(rest, 2, 23, &hours))
        return false;
    if ((text_take_any(rest, ":") || rest->size) && !take_number(rest, 2, 59, &minutes))
        return false;
    *seconds = sign * (hours * 3600 + minutes * 60);
    return true;
}

/* A lookup may read a date for each key, and timegm takes many times as long as that lookup. */
ALWAYS_INLINE bool read_date(const char *at, int64_t *midnight)
{
    static const uint8_t days_of[] = {31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    static const uint16_t since_march[] = {306, 337, 0, 31, 61, 92, 122, 153, 184, 214, 245, 275};
    unsigned century = two_digits(at);
    unsigned year = two_digits(at + 2);
    unsigned month = two_digits(at + 5) - 1;
    unsigned day = two_digits(at + 8) - 1;
    if (century > 99 || year > 99 || at[4] != '-' || at[7] != '-' || month >= COUNT_OF(days_of) ||
        day >= days_of[month] || UNLIKELY(month * 32 + day == 32 + 28 && (year ?: century) % 4))
        return false;
    /* These years start in March, so a leap day comes last. 400 more keep the count positive. */
    unsigned years = century * 100 + year + 400 - (month < 2);
    unsigned days = years * 365 + years / 4 - years / 100 + years / 400 + since_march[month] + day;
    enum { DAYS_AT_1970 = 865565 };
    *midnight = ((int64_t)days - DAYS_AT_1970) * MILLISECONDS_A_DAY;
    return true;
}

bool timestamp_parse_date(struct text text, int64_t *moment)
{
    return text.size == DATE_SIZE && read_date(text.data, moment);
}

bool timestamp_parse(struct text text, int64_t *moment)
{
    const char *at = text.data;
    int64_t midnight;
    if (text.size < DATE_AND_TIME_SIZE || !read_date(at, &midnight) ||
        (at[10] != 'T' && at[10] != ' ' && at[10] != 't') || at[13] != ':' || at[16] != ':')
        return false;
    unsigned hour = two_digits(at + 11);
    unsigned minute = two_digits(at + 14);
    unsigned second = two_digits(at + 17);
    struct text rest = text_between(at + DATE_AND_TIME_SIZE, at + text.size);
    int milliseconds;
    int offset;
    if (hour > 23 || minute > 59 || second > 60 || !take_fraction(&rest, &milliseconds) ||
        !take_offset(&rest, &offset) || rest.size)
        return false;
    int since_midnight = (int)(hour * 3600 + minute * 60 + second) - offset;
    *moment = midnight + (int64_t)since_midnight * 1000 + milliseconds;
    return true;
}

static bool parse_epoch(struct text text, int64_t *moment)
{
    enum { MOST_DIGITS = 15 };
    int64_t whole = 0;
    size_t size = 0;
    for (; size < text.size && size < MOST_DIGITS && (unsigned)text.data[size] - '0' <= 9; size++)
        whole = whole * 10 + text.data[size] - '0';
    if (size && size == text.size) {
        *moment = whole < LEAST_MILLISECONDS ? whole * 1000 : whole;
        return *moment < YEAR_10000;
    }
    struct significand number;
    if (!number_read_significand(text, &number) || number.negative || number.exponent > MOST_DIGITS)
        return false;
    bool is_seconds = number.exponent < 12;
    long surplus = SIGNIFICANT_DIGITS - number.exponent - (is_seconds ? 3 : 0);
    for (; surplus > 0 && number.digits; surplus--)
        number.digits /= 10;
    *moment = (int64_t)number.digits;
    return *moment < YEAR_10000;
}

bool timestamp_parse_event(struct text text, int64_t *moment)
{
    return timestamp_parse(text, moment) || parse_epoch(text, moment);
}

const char *timestamp_format(char out[TIMESTAMP_SIZE], int64_t moment)
{
    int milliseconds = (int)((moment % 1000 + 1000) % 1000);
    time_t seconds = (time_t)(moment / 1000 - (moment % 1000 < 0));
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    size_t size = strftime(out, TIMESTAMP_SIZE, "%Y-%m-%dT%H:%M:%S", &parts);
    snprintf(out + size, TIMESTAMP_SIZE - size, ".%03dZ", milliseconds);
    return out;
}
