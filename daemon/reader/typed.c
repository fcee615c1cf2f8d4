#include "daemon/reader/typed.h"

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

/* clang-format off */
/* The three digits of each number below 1000, and then how many of them are leading zeros. */
#define TRIPLE(a, b, c) {'0' + (a), '0' + (b), '0' + (c), (a) ? 0 : (b) ? 1 : 2},
#define TRIPLES_10(a, b)                                                                           \
    TRIPLE(a, b, 0) TRIPLE(a, b, 1) TRIPLE(a, b, 2) TRIPLE(a, b, 3) TRIPLE(a, b, 4)                \
    TRIPLE(a, b, 5) TRIPLE(a, b, 6) TRIPLE(a, b, 7) TRIPLE(a, b, 8) TRIPLE(a, b, 9)
#define TRIPLES_100(a)                                                                             \
    TRIPLES_10(a, 0) TRIPLES_10(a, 1) TRIPLES_10(a, 2) TRIPLES_10(a, 3) TRIPLES_10(a, 4)           \
    TRIPLES_10(a, 5) TRIPLES_10(a, 6) TRIPLES_10(a, 7) TRIPLES_10(a, 8) TRIPLES_10(a, 9)
static const char triples[1001][4] = {
    TRIPLES_100(0) TRIPLES_100(1) TRIPLES_100(2) TRIPLES_100(3) TRIPLES_100(4)
    TRIPLES_100(5) TRIPLES_100(6) TRIPLES_100(7) TRIPLES_100(8) TRIPLES_100(9)};
/* clang-format on */

/* A number below 1000, without its first `dropped` digits. It stores four bytes. */
ALWAYS_INLINE char *put_triple(char *at, uint32_t number, int dropped)
{
    memcpy(at, (const char *)triples + 4 * (size_t)number + dropped, 4);
    return at + 3 - dropped;
}

ALWAYS_INLINE char *put_first_triple(char *at, uint32_t number)
{
    return put_triple(at, number, triples[number][3]);
}

/* Without leading zeros. */
ALWAYS_INLINE char *put_below_billion(char *at, uint32_t number)
{
    if (number < 1000)
        return put_first_triple(at, number);
    uint32_t thousands = number / 1000;
    if (thousands < 1000)
        at = put_first_triple(at, thousands);
    else
        at = put_triple(put_first_triple(at, thousands / 1000), thousands % 1000, 0);
    return put_triple(at, number % 1000, 0);
}

/* With leading zeros up to `count`, which is from 1 to 24. */
ALWAYS_INLINE char *put_digits(char *at, uint64_t number, int count)
{
    uint32_t groups[8];
    int later = 0;
    for (; count > 3; count -= 3, number /= 1000)
        groups[later++] = (uint32_t)(number % 1000);
    at = put_triple(at, (uint32_t)number, 3 - count);
    while (later)
        at = put_triple(at, groups[--later], 0);
    return at;
}

char *typed_put_unsigned(char *at, uint64_t number)
{
    return number < tens[9] ? put_below_billion(at, (uint32_t)number)
                            : put_digits(at, number, count_digits(number));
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
 * A short way for doubles such as prices and coordinates, or NULL. Division rounds as reading does,
 * and no two numbers of up to 15 digits read as the same double. A whole number gets its .0.
 */
ALWAYS_INLINE char *put_few_decimals(char *at, double number)
{
    enum { MILLION = 1000000 };
    double size = fabs(number);
    if (!(size >= 1e-4 && size < 1e9))
        return NULL;
    int64_t digits = (int64_t)(size * MILLION + 0.5);
    if ((double)digits / MILLION != size)
        return NULL;
    *at = '-';
    at = put_below_billion(at + (number < 0), (uint32_t)((uint64_t)digits / MILLION));
    *at++ = '.';
    uint32_t decimals = (uint32_t)((uint64_t)digits % MILLION);
    uint32_t last = decimals / 1000;
    if (decimals % 1000) {
        at = put_triple(at, last, 0);
        last = decimals % 1000;
    }
    put_triple(at, last, 0);
    return at + 1 + (last % 100 != 0) + (triples[last][2] != '0');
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

static char *put_any_float(char *at, double number, enum float_precision precision)
{
    if (isnan(number))
        return bytes_put(at, TEXT("NaN"));
    if (signbit(number))
        *at++ = '-';
    number = fabs(number);
    if (isinf(number) || number == 0)
        return bytes_put(at, number == 0 ? TEXT("0") : TEXT("Infinity"));
    struct scientific spelled;
    if (!shorten_exactly(number, (int)precision, &spelled))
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

static bool is_whole(double number)
{
    return fabs(number) < 1e16 && number == (double)(int64_t)number;
}

char *typed_put_real(char *at, double number, enum float_precision precision)
{
    char *end = precision == FLOAT_DOUBLE ? put_few_decimals(at, number) : NULL;
    if (LIKELY(end))
        return end;
    end = put_any_float(at, number, precision);
    return is_whole(number) ? bytes_put(end, TEXT(".0")) : end;
}

char *typed_put_float(char *at, double number, enum float_precision precision)
{
    return typed_put_real(at, number, precision) - (is_whole(number) ? strlen(".0") : 0);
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
    at = put_digits(at, month < 10 ? month + 3 : month - 9, 2);
    *at++ = '-';
    return put_digits(at, day + 1, 2);
}

char *typed_put_time(char *at, int64_t nanoseconds)
{
    uint64_t seconds = (uint64_t)nanoseconds / 1000000000;
    uint64_t fraction = (uint64_t)nanoseconds % 1000000000;
    at = put_digits(at, (uint32_t)(seconds / 3600), 2);
    *at++ = ':';
    at = put_digits(at, (uint32_t)(seconds / 60 % 60), 2);
    *at++ = ':';
    at = put_digits(at, (uint32_t)(seconds % 60), 2);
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
