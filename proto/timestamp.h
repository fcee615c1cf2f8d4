/* Moments, as milliseconds since 1970 in UTC. */
#pragma once

#include <stdint.h>

#include "proto/text.h"

enum { TIMESTAMP_SIZE = 32, MILLISECONDS_A_DAY = 86400000 };

int64_t timestamp_now(void);

/* On a clock that never steps, for intervals. */
int64_t monotonic_ns(void);
int64_t monotonic_ms(void);

/* RFC 3339, also with a space for the T and, meaning UTC, without an offset. */
bool timestamp_parse(struct text text, int64_t *moment);

/* 2024-07-07, which gives its midnight in UTC. */
bool timestamp_parse_date(struct text text, int64_t *moment);

/* The time of an event: as timestamp_parse, or a number of seconds or milliseconds since 1970. */
bool timestamp_parse_event(struct text text, int64_t *moment);

/* 2024-07-07T10:00:00.000Z */
const char *timestamp_format(char out[TIMESTAMP_SIZE], int64_t moment);
