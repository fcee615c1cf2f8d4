/* The sink for lines such as "id<tab>12,40", and the steps that it shares with row.c. */
#pragma once

#include "daemon/build/segments/collector.h"

struct line_parser {
    struct row_sink sink;
    struct collector *collector;
    struct text id_separator;
    struct text segment_separator;

    /* Of the current file. */
    struct line_parser_file {
        const char *name;
        bool has_lines;
        char header_id[64];
        size_t header_id_size;
        bool has_hashes;     /* among the ids of its first lines */
        uint64_t title_line; /* the first, if its id has a space; else 0 */
        bool has_segment_separator;
        /* The first line whose segments seem to have another separator, and that separator. */
        uint64_t suspect_line;
        char suspect_separator;
    } file;
};

void line_parser_init(struct line_parser *parser, struct collector *collector);

/* Takes the piece before the next separator off `rest`. After the last, `rest` is all zeros. */
struct text line_take_piece(struct text *rest, struct text separator);

/* A separator within brackets or quotes is ERROR_BAD_ROW: [12,40] is not "[12" and "40]". */
bool line_check_list(struct text list, struct text separator, struct error *err);

/* Adds a checked name to the segments of the collector's line, unless it is empty. */
bool line_list_segment(struct collector *collector, struct text name, struct error *err);

/* ERROR_CANCELLED at `max_lines`: failing is the only way for a sink to stop the reader. */
static inline bool line_stop_if_full(const struct collector *collector, struct error *err)
{
    return !collector_is_full(collector) || error_set(err, ERROR_CANCELLED, "max_lines is reached");
}
