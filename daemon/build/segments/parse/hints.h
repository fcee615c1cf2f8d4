/* Heuristics that tell a header from data, and guess the separator that a line really has. */
#pragma once

#include "proto/text.h"

/* Whether the two parts of a file's first line are column names. */
bool hint_is_header(struct text id, struct text segments);

/* Whether both parts are usual column names, which is evidence enough on any line. */
bool hint_names_both_columns(struct text id, struct text segments);

/* Whether an id is what some tool writes for null. Among hashes, words like NULL are too. */
bool hint_is_null(struct text id, bool among_hashes);

/* The separator that the line seems to be written with, or 0. */
char hint_separator(struct text line);

/* A tab in an id, or the separator after the hash that it starts with, or 0. */
char hint_separator_in_id(struct text id);

/* The separator in a segment's name that is a list, as 12;40 and autos|travel are; or 0. */
char hint_separator_in_segment(struct text name);
