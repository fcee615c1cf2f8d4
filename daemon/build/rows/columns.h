/*
 * Matches the fields of each file to the table's columns.
 *
 * A field takes the column with exactly its name, else one that a setting or an earlier file named
 * alike but for letter case and outer spaces, else a new one. Names arrive one at a time, so a
 * loose match may later meet the exact one in a row: then it gives way and gets a column of its
 * own. A column is numbered when a row first has it, so the table's order is the files'.
 */
#pragma once

#include "daemon/build/rows/builder.h"
#include "daemon/build/rows/interner.h"

struct column;
struct field;

struct columns {
    const struct row_rules *rules;
    const struct limits *limits;
    struct column *known;
    uint32_t known_count;
    uint32_t count; /* those that have a number */

    uint32_t file;
    struct interner field_names;
    struct field *fields;
    uint32_t *numbers; /* for each field its column's number, or COLUMN_IGNORED */
    uint32_t field_count;
    uint32_t unused_fields;
    bool contested; /* two fields of this file have taken one column */
    uint64_t row;

    uint32_t value; /* the number of the `value` column, once it has one */
    struct buffer listed_in_file;
    struct buffer listed;
};

/* Even after a failure, the columns are to be freed. */
bool columns_init(struct columns *columns, const struct row_rules *rules,
                  const struct limits *limits, struct error *err);

/* Takes over the columns of a table that was built under the same rules. */
bool columns_seed(struct columns *columns, const struct image *table, struct error *err);

void columns_open_file(struct columns *columns);
bool columns_field(struct columns *columns, struct text name, uint32_t *field, struct error *err);

/* Makes `numbers` right for a row's cells. There is nothing to do while they are settled. */
bool columns_meet_row(struct columns *columns, const struct cell *cells, size_t count,
                      struct error *err);

static inline bool columns_are_settled(const struct columns *columns)
{
    return !columns->unused_fields && !columns->contested;
}

/* Refuses a file whose rows never had the key. */
bool columns_close_file(struct columns *columns, bool had_rows, struct error *err);

/* Settles `value`. Refuses a table that had rows, but not the columns that the rules ask for. */
bool columns_finish(struct columns *columns, bool had_rows, struct error *err);

/* Fills in `count` names, which last as long as the columns. */
void columns_names(const struct columns *columns, struct text *names);

void columns_free(struct columns *columns);
