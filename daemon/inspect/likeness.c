#include "daemon/inspect/likeness.h"

#include <ctype.h>

#include "daemon/inspect/proposal.h"
#include "proto/image/match/domain.h"
#include "proto/image/match/point.h"
#include "proto/image/match/written_time.h"
#include "proto/timestamp.h"

enum {
    NO_NETWORK = 1,
    NO_ADDRESS = 2,
    NO_INTEGER = 4,
    NO_NUMBER = 8,
    NO_TIME = 16, /* as text; numbers of seconds look like any others */
    NO_DOMAIN = 32,
};

static const char *const from_words[] = {"from", "start", "begin", "first",     "since", "min",
                                         "low",  "lower", "lo",    "effective", NULL};
static const char *const to_words[] = {"to",  "end",  "until", "last", "thru",    "through", "till",
                                       "max", "high", "upper", "hi",   "expires", "expiry",  NULL};
static const char *const step_words[] = {"from", "since", "effective", NULL};
static const char *const address_words[] = {"ip", "ipv4", "ipv6", NULL};

static bool is_time(struct text text)
{
    int64_t moment;
    if (timestamp_parse_date(text, &moment) || timestamp_parse(text, &moment) ||
        text_is(text, "infinity") || text_is(text, "-infinity"))
        return true;
    enum written_time written = written_time_read(text, &moment);
    return written == WRITTEN_DATE || written == WRITTEN_TIME;
}

void likeness_note(struct column_survey *column, struct text text, struct buffer *scratch)
{
    unsigned *unlike = &column->unlike;
    struct ip_prefix prefix;
    ip_address integer = 0;
    text = text_trim(text);
    if (!(*unlike & NO_NETWORK) && !ip_prefix_read(text, &prefix))
        *unlike |= NO_NETWORK | NO_ADDRESS;
    if (!(*unlike & NO_ADDRESS) && memchr(text.data, '/', text.size))
        *unlike |= NO_ADDRESS;
    if (!(*unlike & NO_INTEGER) && !ip_read_integer(text, &integer))
        *unlike |= NO_INTEGER;
    if (*unlike & NO_INTEGER && !(*unlike & NO_NUMBER) &&
        !point_is_readable(point_read(POINT_NUMBER, text)))
        *unlike |= NO_NUMBER;
    if (!(*unlike & NO_TIME) && !is_time(text))
        *unlike |= NO_TIME;
    buffer_clear(scratch);
    if (!(*unlike & NO_DOMAIN) && !domain_append(scratch, text))
        *unlike |= NO_DOMAIN;
    column->has_stars |= text_starts_with(text, "*.");
    column->block_ends += integer >> 24 && (uint8_t)integer == UINT8_MAX;
}

bool holds_networks(const struct column_survey *column)
{
    return (column->unlike & (NO_NETWORK | NO_ADDRESS)) == NO_ADDRESS;
}

bool holds_wildcards(const struct column_survey *column)
{
    return column->has_stars && !(column->unlike & NO_DOMAIN);
}

/* Words end at punctuation, and where a capital follows a small letter. */
static bool has_word(const struct column_survey *column, const char *const *words)
{
    for (const char *start = column->name, *end = start; *start; start = end += end == start) {
        while (isalnum((unsigned char)*end) &&
               !(end > start && isupper((unsigned char)*end) && islower((unsigned char)end[-1])))
            end++;
        for (const char *const *word = words; *word; word++)
            if (text_equal_ignoring_case(text_between(start, end), text_of(*word)))
                return true;
    }
    return false;
}

/* Without telling names, addresses as integers are known by their ends, which mostly end a /24. */
static bool are_ends(const struct column_survey *from, const struct column_survey *to,
                     enum point_type *type)
{
    unsigned unlike = from->unlike | to->unlike;
    bool are_named = has_word(from, from_words) && has_word(to, to_words);
    bool are_blocks = !(unlike & NO_INTEGER) && to == from + 1 && !from->values.repeats &&
                      2 * to->block_ends > to->filled && 2 * from->block_ends < from->filled;
    bool are_addresses =
        are_blocks || (!(unlike & NO_ADDRESS) && (are_named || !strcmp(from->name, "column1"))) ||
        (!(unlike & NO_INTEGER) && are_named && has_word(from, address_words));
    *type = are_addresses ? POINT_IP : unlike & NO_TIME ? POINT_NUMBER : POINT_TIME;
    return from->filled && (are_addresses || (are_named && ~unlike & (NO_TIME | NO_NUMBER)));
}

static bool find_ends(const struct survey *survey, struct likely_range *range)
{
    enum { FURTHEST_APART = 3 };
    const struct column_survey *end = survey->columns + survey->column_count;
    for (range->from = survey->columns; range->from < end; range->from++)
        for (range->to = range->from + 1;
             range->to < end && range->to <= range->from + FURTHEST_APART; range->to++)
            if (are_ends(range->from, range->to, &range->type))
                return true;
    *range = (struct likely_range){.type = POINT_TIME};
    for (range->from = survey->columns; range->from < end; range->from++)
        if (range->from->filled && !(range->from->unlike & NO_TIME) &&
            has_word(range->from, step_words))
            return true;
    return false;
}

bool likeliest_range(const struct survey *survey, const struct column_survey *key,
                     struct likely_range *range)
{
    if (!find_ends(survey, range))
        return false;
    const struct column_survey *lead = survey->columns;
    while (lead == range->from || lead == range->to)
        lead++;
    if (lead == survey->columns + survey->column_count || key == range->from ||
        (key && key == range->to))
        return false;
    if (key || (range->type != POINT_IP && lead->values.repeats &&
                (lead < range->from || range->from->values.repeats))) {
        range->key = key ?: lead;
        return range->key->values.repeats;
    }
    range->key = NULL;
    if (range->type == POINT_IP)
        return true;
    const struct column_survey *own = likeliest_key(survey);
    return !(own && is_named_like_an_id(own)) &&
           (range->type == POINT_NUMBER || lead > range->from);
}
