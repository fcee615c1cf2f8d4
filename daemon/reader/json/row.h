/* Turns one JSON object into the cells of a row. */
#pragma once

#include "daemon/reader/input.h"
#include "daemon/reader/json/column_cache.h"
#include "proto/json_scan.h"

/* Starts as zeros, except for `input`. */
struct json_row {
    struct input *input;
    struct cell *cells; /* with room for one more */
    size_t count;
    uint64_t line_breaks; /* within the object */

    struct json_member *members; /* of the last object, as a prediction of the next */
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

/* How deep a row's values may be, since its own braces count too. */
static inline unsigned json_row_nesting(const struct limits *limits)
{
    uint64_t nesting = limits->nesting < SCAN_DEEPEST ? limits->nesting : SCAN_DEEPEST;
    return (unsigned)(nesting - (nesting > 0));
}

/* A scanner for the members of a row that starts the window. */
static inline struct scanner json_row_scanner(const struct input *input,
                                              const struct input_window *row)
{
    return (struct scanner){.at = row->at,
                            .end = row->end,
                            .more_follows = !row->last,
                            .max_nesting = json_row_nesting(input->limits)};
}

/* The scanner stands at the opening brace. */
enum json_row_result json_row_read(struct json_row *row, struct scanner *scanner,
                                   struct error *err);

/* The same for a valid row that has just the members of the last one; for any other it is false,
 * and the row can be read again. Decoded texts are added to `scratch`, which does not grow, and
 * have BATCH_PADDING after them. */
bool json_row_read_predicted(struct json_row *row, struct scanner *scanner, struct buffer *scratch);

void json_row_free(struct json_row *row);

static inline enum cell_kind json_cell_kind(const struct scanned *value)
{
    switch (value->kind) {
    case SCAN_STRING:
        return value->escaped ? CELL_TEXT : CELL_PLAIN;
    case SCAN_NUMBER:
        return CELL_NUMBER;
    case SCAN_NULL:
        return CELL_NULL;
    default:
        return CELL_JSON;
    }
}

/* A scanned value as a cell. `scratch` needs room for twice its text, so as not to move. */
static inline struct cell json_cell(const struct scanned *value, uint32_t column,
                                    struct buffer *scratch)
{
    struct cell cell = {value->text, column, json_cell_kind(value)};
    size_t start = scratch->size;
    if (cell.kind == CELL_TEXT)
        cell.kind = scanned_append_text(scratch, value) ? CELL_PLAIN : CELL_TEXT;
    else if (cell.kind == CELL_JSON)
        scanned_append_json(scratch, value);
    else
        return cell;
    cell.text = (struct text){scratch->data + start, scratch->size - start};
    return cell;
}
