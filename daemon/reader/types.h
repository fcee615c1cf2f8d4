/* The `types` setting, which gives text cells the type that a CSV file cannot. */
#pragma once

#include "daemon/reader/reader.h"
#include "proto/buffer.h"

enum column_type { TYPE_NONE, TYPE_TEXT, TYPE_NUMBER, TYPE_BOOLEAN, TYPE_JSON, TYPE_HEX };

/* Refuses a type that there is not: ERROR_BAD_CONFIG. */
bool column_types_check(struct pair_list types, struct error *err);

enum column_type column_type_of(const struct read_options *options, struct text name);

/* What a cell must be to have this type, for a message. */
const char *column_type_demands(enum column_type type);

/*
 * Gives a text cell the type, or is false if it has no such value. Any other cell stays. `scratch`
 * needs room for twice the text and TYPE_GROWTH, so as not to move.
 */
enum { TYPE_GROWTH = 4 };
bool cell_give_type(struct cell *cell, enum column_type type, const struct read_options *options,
                    const struct limits *limits, struct buffer *scratch);
