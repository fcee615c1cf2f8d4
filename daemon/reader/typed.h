/*
 * How the typed values of binary formats are spelled. Each function needs room for TYPED_SIZE
 * bytes, writes no NUL, and returns the end of its text.
 */
#pragma once

#include <stdint.h>

enum { TYPED_SIZE = 48 };

#define NANOSECONDS_PER_DAY INT64_C(86400000000000)

char *typed_put_unsigned(char *at, uint64_t number);
char *typed_put_integer(char *at, int64_t number);

/* The bits of an IEEE 754 format's significand, the hidden one included. */
enum float_precision { FLOAT_HALF = 11, FLOAT_SINGLE = 24, FLOAT_DOUBLE = 53 };

/*
 * The fewest digits that read back as this number at that precision: 0.1, 101, 1e+16, 1.5e-07.
 * What is not finite becomes NaN, Infinity or -Infinity, which are no JSON numbers.
 */
char *typed_put_float(char *at, double number, enum float_precision precision);

/* The same, but a whole number ends in .0. As a key it is then found with and without that. */
char *typed_put_real(char *at, double number, enum float_precision precision);

/* 2024-07-07, for days since 1970 within 2^40. A year outside 0 to 9999 has a sign. */
char *typed_put_date(char *at, int64_t days);

/* 10:00:00, and as many groups of three digits as the fraction needs. At most a day. */
char *typed_put_time(char *at, int64_t nanoseconds);

/* 2024-07-07T10:00:00, without a zone. The nanoseconds may be negative or span days. */
char *typed_put_timestamp(char *at, int64_t days, int64_t nanoseconds);
