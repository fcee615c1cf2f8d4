/* A row sink that keeps only the first rows, and what all of them say about each column. */
#pragma once

#include <jansson.h>

#include "daemon/base/memory.h"
#include "daemon/base/row.h"
#include "proto/names.h"

/* Whether any of a series of hashes has come twice. It stops keeping them once one has. */
struct uniqueness {
    struct region slots;
    size_t slot_count;
    size_t count;
    bool repeats;
};

enum {
    HOLDS_TEXT = 1,
    HOLDS_NUMBERS = 2,
    HOLDS_BOOLEANS = 4,
    HOLDS_ARRAYS = 8,
    HOLDS_OBJECTS = 16
};

struct column_survey {
    char *name;
    uint64_t filled; /* rows in which it is neither absent, null nor empty */
    unsigned holds;
    struct uniqueness values;
    char *example; /* the start of its first value, or NULL */
    bool has_non_integers;
    bool has_pointed_integers; /* text such as 101.0 */

    /* For likeness.c. */
    unsigned unlike;     /* the types that some value does not have */
    bool has_stars;      /* as in *.example.com */
    uint64_t block_ends; /* integers that could be the last address of a /24 */
};

/* Two-column keys are looked for among this many first columns. */
enum { PAIRED_COLUMNS = 8 };

struct survey {
    struct row_sink sink;
    uint64_t rows;
    struct column_survey *columns;
    size_t column_count;
    uint64_t most_columns;
    json_t *sample; /* for each of the first rows, an object of column to text or null */
    struct buffer scratch;

    bool of_pairs; /* a second reading, which looks only at pairs of columns */
    struct uniqueness pairs[PAIRED_COLUMNS][PAIRED_COLUMNS];
};

void survey_init(struct survey *survey, uint64_t most_columns);
void survey_restart(struct survey *survey);

/* By its name as a setting may spell it, or NULL. */
const struct column_survey *survey_column(const struct survey *survey, struct text name);

/* NULL without memory. */
json_t *survey_columns_json(const struct survey *survey);
json_t *survey_sample_json(const struct survey *survey);

/* Its values are unique and not nested, and most rows have one. */
bool survey_could_be_key(const struct survey *survey, size_t column);

/* After the second reading, with first < second: every row has both, and no two rows the same. */
bool survey_could_be_key_pair(const struct survey *survey, size_t first, size_t second);

void survey_free(struct survey *survey);
