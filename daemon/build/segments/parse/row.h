/* The sink for JSON, CSV or TSV rows, in which `key` and `value` name the id and its segments. */
#pragma once

#include "daemon/build/segments/collector.h"

enum { COLUMN_ID, COLUMN_SEGMENTS, ROW_COLUMNS };

struct row_parser {
    struct row_sink sink;
    struct collector *collector;
    const struct reader *reader; /* the one that feeds `sink`; the owner sets it */
    const char *wanted[ROW_COLUMNS];
    uint64_t bad_rows_counted;
    bool met_segments;
    struct error without_segments; /* what is wrong if no file turns out to have them */
    struct buffer scratch;

    /* Of the current file. */
    const char *name;
    bool has_rows;
    bool met_id;
    bool met_exactly[ROW_COLUMNS];
    struct buffer column_list; /* for a message */
};

void row_parser_init(struct row_parser *parser, struct collector *collector);

/* These two also take a parser of all zeros. The check fails if no file had the `value` column. */
bool row_parser_check(const struct row_parser *parser, struct error *err);
void row_parser_free(struct row_parser *parser);
