#include "proto/timestamp.h"

#include <stdio.h>
#include <time.h>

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

static bool take_number(struct text *rest, int digits, int greatest, int *number)
{
    *number = 0;
    for (int i = 0; i < digits; i++) {
        if (!text_take_any(rest, "0123456789"))
            return false;
        *number = *number * 10 + rest->data[-1] - '0';
    }
    return *number <= greatest;
}

/* Digits past the millisecond are dropped, so a moment never moves into the future. */
static bool take_fraction(struct text *rest, int *milliseconds)
{
    *milliseconds = 0;
    if (!text_take_any(rest, "."))
        return true;
    size_t before = rest->size;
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
    if (!rest->size || text_take_any(rest, "Zz"))
        return true;
    int sign = rest->data[0] == '-' ? -1 : 1;
    if (!text_take_any(rest, "+-") || !take_number(rest, 2, 23, &hours))
        return false;
    if ((text_take_any(rest, ":") || rest->size) && !take_number(rest, 2, 59, &minutes))
        return false;
    *seconds = sign * (hours * 3600 + minutes * 60);
    return true;
}

static bool take_date(struct text *rest, time_t *midnight)
{
    int year;
    int month;
    int day;
    if (!take_number(rest, 4, 9999, &year) || !text_take_any(rest, "-") ||
        !take_number(rest, 2, 12, &month) || !text_take_any(rest, "-") ||
        !take_number(rest, 2, 31, &day))
        return false;
    struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    *midnight = timegm(&date);
    /* timegm moves a day that does not exist into a neighbouring month. */
    return date.tm_mon == month - 1;
}

bool timestamp_parse(struct text text, int64_t *moment)
{
    time_t midnight;
    int hour;
    int minute;
    int second;
    int milliseconds;
    int offset;
    if (!take_date(&text, &midnight) || !text_take_any(&text, "Tt ") ||
        !take_number(&text, 2, 23, &hour) || !text_take_any(&text, ":") ||
        !take_number(&text, 2, 59, &minute) || !text_take_any(&text, ":") ||
        !take_number(&text, 2, 60, &second) || !take_fraction(&text, &milliseconds) ||
        !take_offset(&text, &offset) || text.size)
        return false;
    int since_midnight = hour * 3600 + minute * 60 + second - offset;
    *moment = ((int64_t)midnight + since_midnight) * 1000 + milliseconds;
    return true;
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
