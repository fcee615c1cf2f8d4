/*
 * Maps the fields of each file to the table's columns.
 *
 * A field takes the column with exactly its name, else one that a setting or an earlier file named
 * alike but for letter case and outer spaces, else a new one. Names arrive one at a time, so a
 * field that matched loosely may later share a row with the exact match; it then moves to a column
 * of its own. A column is numbered when a row first has it, so the table keeps the files' order.
 */
#pragma once

#include "daemon/build/rows/builder.h"
#include "daemon/build/rows/interner.h"

/* In place of a number, for the column of `delete_when`, which is read but not kept. */
#define DELETE_COLUMN (UINT32_MAX - 1)

struct known_column;
struct file_field;

struct column_map {
    const struct row_rules *rules;
    const struct limits *limits;
    struct known_column *known;
    uint32_t known_count;
    uint32_t count; /* those that have a number */

    uint32_t file; /* counts the files, from 1 */
    struct interner field_names;
    struct file_field *fields;
    uint32_t *numbers; /* for each field its column's number, or COLUMN_IGNORED */
    uint32_t field_count;
    uint32_t unused_fields;
    bool has_conflicts; /* two fields of this file have taken one column */
    bool only_deletes;  /* by `delete_when`, in all rows of this file so far */
    uint64_t row;
    bool *typed; /* for each of `types`, whether a file has had the column */

    uint32_t value;               /* the number of the `value` column, once it has one */
    struct buffer listed_in_file; /* the field names seen, for messages */
    struct buffer listed;
};

/* Even after a failure, the columns are to be freed. */
bool columns_init(struct column_map *columns, const struct row_rules *rules,
                  const struct limits *limits, struct error *err);

/* Adopts the columns of an image that was built under the same rules. */
bool columns_seed(struct column_map *columns, const struct image *image, struct error *err);

void columns_open_file(struct column_map *columns);
bool columns_field(struct column_map *columns, struct text name, uint32_t *field,
                   struct error *err);

/* Brings `numbers` up to date for a row's cells. It need not be called while columns_are_mapped. */
bool columns_map_row(struct column_map *columns, const struct cell *cells, size_t count,
                     struct error *err);

static inline bool columns_are_mapped(const struct column_map *columns)
{
    return !columns->unused_fields && !columns->has_conflicts;
}

/* Refuses a file whose rows never had the key or, unless they are partial updates, the value. */
bool columns_close_file(struct column_map *columns, bool had_rows, struct error *err);

/* Decides `value`. Refuses a table that had rows, but not the columns that the rules ask for. */
bool columns_finish(struct column_map *columns, bool had_rows, struct error *err);

/* Fills in `count` names, which last as long as the columns. */
void columns_names(const struct column_map *columns, struct text *names);

void columns_free(struct column_map *columns);
