/* Tells from a survey whether columns hold networks, domains or the two ends of a range. */
#pragma once

#include "daemon/inspect/survey.h"
#include "proto/image/match/rules.h"

/* For each filled cell. */
void likeness_note(struct column_survey *column, struct text text, struct buffer *scratch);

/* Whether it has nothing but addresses, of which some have a length. */
bool holds_networks(const struct column_survey *column);

/* Whether it has nothing but domains, of which some start with a star. */
bool holds_wildcards(const struct column_survey *column);

struct likely_range {
    const struct column_survey *key; /* or NULL */
    const struct column_survey *from;
    const struct column_survey *to; /* or NULL */
    enum point_type type;
};

/* False if no columns look like a range, or if the rows have ids of their own, as campaigns with a
 * start and an end do. `key` is the user's choice, or NULL. */
bool likeliest_range(const struct survey *survey, const struct column_survey *key,
                     struct likely_range *range);
