/* The formats of the `rows` route: how each writes a row and reads a key. */
#pragma once

#include "daemon/api/keys.h"

/* What one request for rows has chosen. All zeros to begin with. */
struct row_writer {
    const struct row_format *format;
    struct call *call;
    struct buffer columns; /* of uint32_t: the key columns, then the others; NO_COLUMN is null */
    struct cell_cursor cursor;
    uint64_t written;
};

struct written_row {
    row_id id;                     /* NO_ROW: a miss, which has the fallback in every column */
    const struct asked_key *asked; /* NULL: under the row's own key */
};

struct row_format {
    const char *name;
    const char *content_type;
    bool has_header;                          /* and a POST's keys may have one too */
    void (*begin)(struct row_writer *writer); /* optional */
    void (*row)(struct row_writer *writer, struct written_row row);
    void (*end)(struct row_writer *writer); /* optional */
    /* Takes one line off `rest`, which is not empty and does not start with a line end. */
    bool (*read_key)(struct call *call, struct text *rest, struct asked_key *key);
};

extern const struct row_format rows_as_jsonl;
extern const struct row_format rows_as_map;
extern const struct row_format rows_as_tsv;
extern const struct row_format rows_as_csv;
extern const struct row_format rows_as_exact_csv;

/* Whether row_writer_begin will read the table's settings, which an event loop must not do. */
bool row_writer_needs_settings(const struct call *call);

/* Chooses format and columns by the call's options, and writes what comes before the rows. */
bool row_writer_begin(struct row_writer *writer, struct call *call);
void row_writer_row(struct row_writer *writer, struct written_row row);
void row_writer_end(struct row_writer *writer);
void row_writer_free(struct row_writer *writer);

size_t row_writer_width(const struct row_writer *writer);
uint32_t row_writer_column(const struct row_writer *writer, size_t index);

/* Appends a cell's JSON. False, with nothing written, if the row lacks it. */
bool row_writer_cell(struct row_writer *writer, struct written_row row, uint32_t column,
                     struct buffer *out);
