/*
 * All that is recognised in delimited text without a setting. One rule decides: what cannot be data
 * is passed over, and what could be either is refused with the name of the setting that tells. The
 * functions here only judge; their callers skip, count and refuse.
 */
#pragma once

#include "daemon/reader/csv/columns.h"

/* It starts as prose behind a hash sign does, and a hashtag or a colour does not. */
bool looks_like_remark(struct text line);

/* For a line that lacks the header's width. Among keys like #tag, one of them is a malformed row.
 */
bool looks_like_comment(struct text line, bool among_hash_keys);

/* A line of its own that is only drawn, such as "----+------". */
bool looks_like_border(struct text line);

/* Dashes under each name of the header. */
bool looks_like_ruler(const struct csv_row *row, const struct csv_columns *columns);

/* Such as "(2 rows)" or "2 rows selected.", as a database's shell ends its output. */
bool looks_like_row_count(struct text line, uint64_t *count);

/* Each cell is the name of a type. Only the next row tells whether they are data. */
bool looks_like_types(const struct csv_row *row, const struct csv_columns *columns);

/* Whether such a row describes `next`, which is NULL at the end of the file. */
bool types_describe(const struct csv_row *types, const struct csv_row *next,
                    const struct csv_columns *columns);

/* Whether a row of several lines would be as many rows if its two quotes were text. */
bool looks_like_swallowed_rows(const struct csv_row *row, struct text written,
                               const struct csv_columns *columns, struct text delimiter);

/* What a file's backslashes have shown so far. Starts as zeros. */
struct backslash_evidence {
    uint64_t null_line;    /* the first with a cell that is \N, or 0 */
    uint64_t doubled_line; /* the first with \\, or 0 */
    bool other_escapes;
    bool plain; /* one escapes nothing, as in C:\data */
};

void backslashes_note(struct backslash_evidence *evidence, const struct csv_row *row,
                      uint64_t line);

/* At the end of a TSV file: a line that reads otherwise if they are escapes, as all could be; or 0.
 */
uint64_t backslashes_in_doubt(const struct backslash_evidence *evidence,
                              const struct read_options *options);

/* How many unquoted cells end in a backslash that may escape the delimiter or line break. */
size_t cells_ending_in_backslash(const struct csv_row *row);

/* A cell that starts with a quote and escapes another, so its writer quotes cells. */
bool shows_quoting(const struct csv_row *row);
