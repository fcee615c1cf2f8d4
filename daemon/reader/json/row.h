/* One JSON object to the cells of a row. */
#pragma once

#include "daemon/reader/input.h"
#include "daemon/reader/json/column_cache.h"
#include "proto/json_scan.h"

/* Starts as zeros and `input`. */
struct json_row {
    struct input *input;
    struct cell *cells; /* with room for one more */
    size_t count;
    uint64_t line_breaks; /* within the object */

    struct member *members; /* of the last object, as a prediction of the next */
    size_t predicted;
    size_t capacity;
    struct column_cache columns;
};

enum json_row_result {
    JSON_ROW_READ,
    JSON_ROW_INCOMPLETE,
    JSON_ROW_INVALID, /* the scanner says why */
    JSON_ROW_FAILED,  /* `err` says why; after ERROR_BAD_ROW the scanner is past the object */
};

/* A scanner for the members of a row that starts the window. */
static inline struct scanner json_row_scanner(const struct input *input, const struct window *row)
{
    uint64_t nesting = input->limits->nesting;
    nesting = nesting < SCAN_DEEPEST ? nesting : SCAN_DEEPEST;
    return (struct scanner){.at = row->at,
                            .end = row->end,
                            .more_follows = !row->last,
                            .max_nesting = (unsigned)(nesting - (nesting > 0))};
}

/* The scanner stands at the opening brace. */
enum json_row_result json_row_read(struct json_row *row, struct scanner *scanner,
                                   struct error *err);

void json_row_free(struct json_row *row);
