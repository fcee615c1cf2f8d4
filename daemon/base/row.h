/* Rows on their way from a reader to a builder. All text is valid UTF-8, borrowed for the call. */
#pragma once

#include <stdint.h>

#include "proto/error.h"

enum cell_kind {
    CELL_PLAIN,  /* text without a quote, backslash or control character: JSON as it stands */
    CELL_TEXT,   /* any text, decoded */
    CELL_NUMBER, /* a bare JSON number's spelling, perhaps with leading zeros */
    CELL_JSON,   /* true, false, an array or an object, as strict JSON without white space */
    CELL_NULL,
    CELL_BLANK, /* an unquoted empty cell: empty text that changes nothing in a merge */
};

struct cell {
    struct text text;
    uint32_t column;
    enum cell_kind kind;
};

/* The most rows in a batch: enough for tight loops, and few for the cache. */
enum { BATCH_ROWS = 128 };

/* This many bytes may be read past each text of a batch, so that short ones are moved whole. */
enum { BATCH_PADDING = 16 };

/* A null's text, with that padding. */
#define PADDED_NULL ((struct text){"null\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0", 4})

/* Room for the sink to remember what it made of each of a column's different values. */
struct value_memo {
    uint32_t edition; /* the reader sets it to 0 when ids get a new meaning */
    uint32_t count;
    uint32_t notes[];
};

struct batch_column {
    const struct cell *cells;
    /* Both NULL, unless the file numbers its values: cells with one id are equal. */
    const uint32_t *ids;
    struct value_memo *memo;
};

/* Rows on consecutive lines that all have the same columns, one column after another. */
struct row_batch {
    const struct batch_column *columns;
    size_t width;
    size_t count;
};

enum batch_outcome { BATCH_TAKEN, BATCH_DECLINED, BATCH_FAILED };

enum message_effect {
    MESSAGE_WRITTEN,
    MESSAGE_DELETED,
    MESSAGE_MALFORMED, /* its key has no row now, and the call's `err` says why */
    MESSAGE_TRUNCATES, /* it ends all earlier rows, which is left to the caller */
};

/* What became of a stream's message. */
struct message_outcome {
    enum message_effect effect;
    /* As a lookup spells it, or as it came if it cannot be read; NULL in `data` for none. It lasts
     * until the next message. */
    struct text key;
};

/* How many of a source's rows are not in the table. */
struct skipped {
    uint64_t without_key;
    uint64_t bad;
    uint64_t duplicates;
    uint64_t not_data; /* lines and files that are plainly no rows */
};

/* What a file that is one object of key to value calls its two columns. */
#define PAIR_KEY_COLUMN "key"
#define PAIR_VALUE_COLUMN "value"

#define COLUMN_IGNORED UINT32_MAX

/*
 * The sink's errors name their own file and line. After ERROR_BAD_ROW the sink is unchanged and
 * the reader may go on; any other error ends the load.
 */
struct row_sink {
    /* `name` is for messages. Column numbers are asked for anew in each file. */
    bool (*open_file)(struct row_sink *sink, const char *name, struct error *err);
    /* The number of a column as this file spells it, or COLUMN_IGNORED: then leave it out. */
    bool (*column)(struct row_sink *sink, struct text name, uint32_t *column, struct error *err);
    /* No column comes twice. `line` is where the row starts, from 1. */
    bool (*row)(struct row_sink *sink, const struct cell *cells, size_t count, uint64_t line,
                struct error *err);
    /* Deletes the row with this key, if there is one by now. Only under DUPLICATE_LAST or MERGE. */
    bool (*remove)(struct row_sink *sink, struct text key, struct error *err);
    bool (*close_file)(struct row_sink *sink, struct error *err);
    /* Optional, and faster than `row` for each. It takes all the rows or, if any needs care, none.
     */
    enum batch_outcome (*batch)(struct row_sink *sink, const struct row_batch *batch,
                                uint64_t first_line, struct error *err);
};
