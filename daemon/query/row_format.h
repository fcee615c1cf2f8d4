/* The formats of an export or a fetch: how each writes a row and reads a key. */
#pragma once

#include "daemon/query/query.h"
#include "daemon/query/row_cells.h"
#include "proto/query/keys.h"

/* In a fetch from a table with a range, the column that repeats the point that was asked. */
#define POINT_COLUMN (NO_COLUMN - 1)

/* Writes the rows of one query. */
struct row_writer {
    const struct row_format *format;
    struct query *query;
    struct buffer columns; /* of uint32_t: the key columns, then the others; NO_COLUMN is null */
    uint32_t key_count;    /* in a fetch, the range's columns are among the others */
    struct buffer members; /* of struct text: for jsonl, what precedes each column's cell */
    struct buffer member_texts;
    uint64_t written;

    /* The row that is being written. */
    row_id row;                    /* NO_ROW: a miss, which has the default in every column */
    const struct asked_key *asked; /* NULL: it is written under its own key */
    struct row_cells cells;
};

struct row_format {
    const char *name;
    const char *media_type;
    bool has_header;                          /* so the keys of a fetch may have one too */
    void (*begin)(struct row_writer *writer); /* optional */
    void (*row)(struct row_writer *writer);
    void (*end)(struct row_writer *writer); /* optional */
    /* Takes one line off `rest`, which is not empty and does not start with a line end. */
    bool (*read_key)(struct query *query, struct text *rest, struct asked_key *key);
};

extern const struct row_format rows_as_jsonl, rows_as_map, rows_as_tsv, rows_as_csv,
    rows_as_exact_csv;

static inline size_t row_writer_width(const struct row_writer *writer)
{
    return writer->columns.size / sizeof(uint32_t);
}

static inline uint32_t row_writer_column(const struct row_writer *writer, size_t index)
{
    return ((const uint32_t *)writer->columns.data)[index];
}

static inline struct text row_writer_name(const struct row_writer *writer, uint32_t column)
{
    return column == POINT_COLUMN ? TEXT(POINT_MEMBER) : writer->query->image->column_names[column];
}

/* Call it before taking a row's cells. */
static inline void row_writer_read(struct row_writer *writer)
{
    if (writer->row != NO_ROW)
        row_cells_read(&writer->cells, writer->row);
}

struct text row_writer_fetched_cell(struct row_writer *writer, uint32_t column);

/* A cell's JSON, which is empty if the row lacks it. It lasts until the next call. */
static inline struct text row_writer_cell(struct row_writer *writer, uint32_t column)
{
    return writer->asked ? row_writer_fetched_cell(writer, column)
                         : row_cells_json(&writer->cells, column);
}
