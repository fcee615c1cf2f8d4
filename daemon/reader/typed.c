#include "daemon/reader/typed.h"

#include <endian.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "proto/bytes.h"

typedef unsigned __int128 uint128;

enum { MOST_DIGITS = 20, GREATEST_FIVES = 27 };

static const uint64_t tens[MOST_DIGITS] = {
    1,
    10,
    100,
    1000,
    10000,
    100000,
    1000000,
    10000000,
    100000000,
    1000000000,
    10000000000,
    100000000000,
    1000000000000,
    10000000000000,
    100000000000000,
    1000000000000000,
    10000000000000000,
    100000000000000000,
    1000000000000000000,
    10000000000000000000U,
};

ALWAYS_INLINE int count_digits(uint64_t number)
{
    /* 1233 / 4096 is just under the logarithm of two. */
    int fewest = (64 - __builtin_clzll(number | 1)) * 1233 >> 12;
    return fewest + ((number | 1) >= tens[fewest]);
}

/*
 * A number of up to eight digits, in `count` of them. It is split in halves, quarters and digits
 * side by side in one word, and the whole word is stored.
 */
ALWAYS_INLINE char *put_few_digits(char *at, uint32_t number, int count)
{
    uint64_t parts = number / 10000 | (uint64_t)(number % 10000) << 32;
    uint64_t hundreds = parts * 10486 >> 20 & 0x0000007f0000007f;
    parts = hundreds | (parts - hundreds * 100) << 16;
    uint64_t upper = parts * 103 >> 10 & 0x000f000f000f000f;
    parts = upper | (parts - upper * 10) << 8;
    uint64_t digits = htole64((parts | 0x3030303030303030) >> 8 * (8 - count));
    memcpy(at, &digits, sizeof digits);
    return at + count;
}

/* With leading zeros up to `count`, which is from 1 to 24. */
ALWAYS_INLINE char *put_digits(char *at, uint64_t number, int count)
{
    if (count > 16) {
        at = put_few_digits(at, (uint32_t)(number / tens[16]), count - 16);
        number %= tens[16];
        count = 16;
    }
    if (count <= 8)
        return put_few_digits(at, (uint32_t)number, count);
    at = put_few_digits(at, (uint32_t)(number / tens[8]), count - 8);
    return put_few_digits(at, (uint32_t)(number % tens[8]), 8);
}

ALWAYS_INLINE char *put_two_digits(char *at, uint32_t number)
{
    at[0] = (char)('0' + number / 10);
    at[1] = (char)('0' + number % 10);
    return at + 2;
}

char *typed_put_unsigned(char *at, uint64_t number)
{
    return put_digits(at, number, count_digits(number));
}

char *typed_put_integer(char *at, int64_t number)
{
    *at = '-';
    return typed_put_unsigned(at + (number < 0), number < 0 ? -(uint64_t)number : (uint64_t)number);
}

/* `digits` times ten to the power of `exponent`. */
struct scientific {
    uint64_t digits;
    int exponent;
};

/* The integers from `low` to `high`, times ten to the `dropped`, all read back as one float. */
struct rounding_interval {
    uint64_t low;
    uint64_t high;
    int dropped;
};

ALWAYS_INLINE void try_to_drop(struct rounding_interval *interval, int digits)
{
    uint64_t low = (interval->low + tens[digits] - 1) / tens[digits];
    uint64_t high = interval->high / tens[digits];
    if (low <= high)
        *interval = (struct rounding_interval){low, high, interval->dropped + digits};
}

/* The whole part of `number` times two to the `shift`, and whether nothing was cut off. */
ALWAYS_INLINE uint64_t shifted(uint128 number, int shift, bool *exact)
{
    *exact = shift >= 0 || (number >> -shift << -shift) == number;
    return (uint64_t)(shift >= 0 ? number << shift : number >> -shift);
}

/*
 * Scales the number, and the points halfway to its neighbours, to integers of 18 or 19 digits, and
 * drops digits while one integer still lies between those points. False outside about 1e-10 to
 * 1e18, where 128 bits do not hold the products.
 */
static bool shorten_exactly(double number, int precision, struct scientific *out)
{
    enum { HIDDEN_BIT = FLOAT_DOUBLE - 1, BIAS = 1023, LEAST_NORMAL_HALF = -14 };
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    int top = (int)(bits >> HIDDEN_BIT) - BIAS;
    int scale = 17 - (top * 1233 >> 12);
    if (scale < 0 || scale > GREATEST_FIVES)
        return false;
    bool evenly_spaced = precision == FLOAT_HALF && top <= LEAST_NORMAL_HALF;
    if (evenly_spaced)
        precision -= LEAST_NORMAL_HALF - top;
    uint64_t significand = (bits << 11 | 1ULL << 63) >> (64 - precision);
    bool near_below = !evenly_spaced && significand == 1ULL << (precision - 1);
    bool ends_count = significand % 2 == 0;

    int half = scale / 2;
    uint64_t fives = (tens[half] >> half) * (tens[scale - half] >> (scale - half));
    uint128 quarters = (uint128)(4 * significand) * fives;
    int shift = top - precision - 1 + scale;
    bool exact;
    struct rounding_interval interval = {0};
    interval.low = shifted(quarters - (uint128)fives * (near_below ? 1 : 2), shift, &exact);
    interval.low += !(exact && ends_count);
    interval.high = shifted(quarters + (uint128)fives * 2, shift, &exact);
    interval.high -= exact && !ends_count;
    try_to_drop(&interval, 16);
    try_to_drop(&interval, 8);
    try_to_drop(&interval, 4);
    try_to_drop(&interval, 2);
    try_to_drop(&interval, 1);

    *out = (struct scientific){interval.low, interval.dropped - scale};
    if (interval.low == interval.high)
        return true;
    uint64_t middle = shifted(quarters, shift, &exact);
    /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): it had at most 19 digits */
    uint64_t unit = tens[interval.dropped];
    uint64_t nearest = middle / unit;
    uint64_t rest = middle % unit * 2;
    nearest += rest > unit || (rest == unit && (!exact || nearest % 2));
    if (nearest > interval.low)
        out->digits = nearest < interval.high ? nearest : interval.high;
    return true;
}

/*
 * A short way for doubles such as prices and coordinates. Division rounds as reading does, and no
 * two numbers of up to 15 digits read as the same double.
 */
ALWAYS_INLINE bool shorten_few_decimals(double number, struct scientific *out)
{
    enum { DECIMALS = 6 };
    if (number >= 1e9)
        return false;
    int64_t digits = (int64_t)(number * 1e6 + 0.5);
    if ((double)digits / 1e6 != number)
        return false;
    *out = (struct scientific){(uint64_t)digits, -DECIMALS};
    if (out->digits % 10000 == 0)
        *out = (struct scientific){out->digits / 10000, out->exponent + 4};
    while (out->digits % 10 == 0)
        *out = (struct scientific){out->digits / 10, out->exponent + 1};
    return true;
}

static bool reads_back(struct scientific spelled, double number, int precision)
{
    char text[TYPED_SIZE];
    char *at = typed_put_unsigned(text, spelled.digits);
    *at++ = 'e';
    *typed_put_integer(at, spelled.exponent) = '\0';
    return (precision == FLOAT_DOUBLE ? strtod(text, NULL) : strtof(text, NULL)) == number;
}

static struct scientific shorten_by_trial(double number, int precision)
{
    for (int decimals = 0;; decimals++) {
        char text[TYPED_SIZE];
        (void)snprintf(text, sizeof text, "%.*e", decimals, number);
        struct scientific spelled = {0, (int)strtol(strchr(text, 'e') + 1, NULL, 10) - decimals};
        for (const char *at = text; *at != 'e'; at++)
            if (*at != '.')
                spelled.digits = spelled.digits * 10 + (uint64_t)(*at - '0');
        if (reads_back(spelled, number, precision))
            return spelled;
        /* Above a power of two the neighbour is further away, so the next digits may do. */
        spelled.digits++;
        if (reads_back(spelled, number, precision))
            return spelled;
    }
}

/* With a decimal point before the last `decimals` of `count` digits, unless there are none. */
static char *put_with_point(char *at, uint64_t digits, int count, int decimals)
{
    if (!decimals)
        return put_digits(at, digits, count);
    uint64_t whole = decimals < MOST_DIGITS ? digits / tens[decimals] : 0;
    at = put_digits(at, whole, count - decimals);
    *at = '.';
    return put_digits(at + 1, whole ? digits - whole * tens[decimals] : digits, decimals);
}

char *typed_put_float(char *at, double number, enum float_precision precision)
{
    if (isnan(number))
        return bytes_put(at, TEXT("NaN"));
    if (signbit(number))
        *at++ = '-';
    number = fabs(number);
    if (isinf(number) || number == 0)
        return bytes_put(at, number == 0 ? TEXT("0") : TEXT("Infinity"));
    struct scientific spelled;
    if (!(precision == FLOAT_DOUBLE && shorten_few_decimals(number, &spelled)) &&
        !shorten_exactly(number, (int)precision, &spelled))
        spelled = shorten_by_trial(number, (int)precision);

    int count = count_digits(spelled.digits);
    int magnitude = count - 1 + spelled.exponent;
    if (magnitude < -4 || magnitude >= 16) {
        at = put_with_point(at, spelled.digits, count, count - 1);
        *at++ = 'e';
        *at++ = magnitude < 0 ? '-' : '+';
        return put_digits(at, (uint64_t)abs(magnitude), abs(magnitude) < 100 ? 2 : 3);
    }
    if (spelled.exponent >= 0)
        return put_digits(at, spelled.digits * tens[spelled.exponent], magnitude + 1);
    return put_with_point(at, spelled.digits, magnitude < 0 ? count - magnitude : count,
                          -spelled.exponent);
}

char *typed_put_real(char *at, double number, enum float_precision precision)
{
    at = typed_put_float(at, number, precision);
    bool is_whole = fabs(number) < 1e16 && number == (double)(int64_t)number;
    return is_whole ? bytes_put(at, TEXT(".0")) : at;
}

static int64_t floor_divide(int64_t number, int64_t divisor)
{
    return number / divisor - (number % divisor < 0);
}

/* Years are counted from March, which puts the leap day last, in eras of 400 years. */
char *typed_put_date(char *at, int64_t days)
{
    enum { ERA = 146097, FROM_MARCH_OF_YEAR_0 = 719468 };
    int64_t era = floor_divide(days + FROM_MARCH_OF_YEAR_0, ERA);
    uint32_t day = (uint32_t)(days + FROM_MARCH_OF_YEAR_0 - era * ERA);
    uint32_t years = (day - day / 1460 + day / 36524 - day / (ERA - 1)) / 365;
    day -= 365 * years + years / 4 - years / 100;
    uint32_t month = (5 * day + 2) / 153;
    day -= (153 * month + 2) / 5;
    int64_t year = era * 400 + years + (month >= 10);

    if (year < 0 || year > 9999)
        *at++ = year < 0 ? '-' : '+';
    uint64_t digits = (uint64_t)llabs(year);
    at = digits > 9999 ? typed_put_unsigned(at, digits) : put_digits(at, digits, 4);
    *at++ = '-';
    at = put_two_digits(at, month < 10 ? month + 3 : month - 9);
    *at++ = '-';
    return put_two_digits(at, day + 1);
}

char *typed_put_time(char *at, int64_t nanoseconds)
{
    uint64_t seconds = (uint64_t)nanoseconds / 1000000000;
    uint64_t fraction = (uint64_t)nanoseconds % 1000000000;
    at = put_two_digits(at, (uint32_t)(seconds / 3600));
    *at++ = ':';
    at = put_two_digits(at, (uint32_t)(seconds / 60 % 60));
    *at++ = ':';
    at = put_two_digits(at, (uint32_t)(seconds % 60));
    if (!fraction)
        return at;
    *at++ = '.';
    put_digits(at, fraction, 9);
    return at + (fraction % 1000 ? 9 : fraction % 1000000 ? 6 : 3);
}

char *typed_put_timestamp(char *at, int64_t days, int64_t nanoseconds)
{
    int64_t rest = nanoseconds % NANOSECONDS_PER_DAY;
    at = typed_put_date(at, days + floor_divide(nanoseconds, NANOSECONDS_PER_DAY));
    *at++ = 'T';
    return typed_put_time(at, rest < 0 ? rest + NANOSECONDS_PER_DAY : rest);
}
