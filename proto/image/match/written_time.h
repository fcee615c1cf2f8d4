/* Dates and times as spreadsheets, warehouses and people write them, beside RFC 3339. */
#pragma once

#include <stdint.h>

#include "proto/text.h"

enum written_time {
    WRITTEN_OTHERWISE, /* it has the form of no date */
    WRITTEN_DATE,
    WRITTEN_TIME,
    WRITTEN_WRONGLY, /* such as 30 February */
};

/* Takes only spellings that can mean one day, so 1.3.2026 but not 1/3/2026. */
enum written_time written_time_read(struct text text, int64_t *moment);

/* Whether the text has the size of 20260301 or 20260301100000, which are numbers too. */
static inline bool written_time_may_be_digits(struct text text)
{
    return text.size == 8 || text.size == 14;
}

/* Whether a number of seconds that gives this moment would, as a spreadsheet's number of days, be a
 * date from 1970 to 2099. */
static inline bool written_time_may_be_serial(int64_t moment)
{
    return moment >= INT64_C(25569) * 1000 && moment < INT64_C(73051) * 1000;
}

/* The two meanings of a text that is refused as ambiguous, for a message. Otherwise NULL. */
const char *written_time_doubt(struct text text);
