/* What a survey suggests for the settings that the user has left out. */
#pragma once

#include "daemon/inspect/survey.h"

/* Whether the names that were taken for a header are rather the first row. */
bool header_is_data(const struct survey *survey, struct name_list names);

/* The likeliest key of one column, or NULL. */
const struct column_survey *likeliest_key(const struct survey *survey);

/* After the second reading: whether there is a key of two columns, and which. */
bool likeliest_key_pair(const struct survey *survey, const struct column_survey *pair[2]);

bool is_named_like_an_id(const struct column_survey *column);
