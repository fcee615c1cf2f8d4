/* One line of a file of ids and segments. */
#pragma once

#include "daemon/build/segments/collector.h"

/* So many bytes after a line's end can be read. */
enum { LINE_PADDING = 16 };

struct line_reader {
    struct collector *collector;
    struct text id_separator;
    struct text segment_separator;

    /* Of the file; zeros at its start. */
    struct {
        bool has_lines;
        char header_id[64];
        size_t header_id_size;
        bool has_segment_separator;
        /* The first line with segments that look split at something else, and at what. */
        uint64_t doubtful_line;
        char doubtful_separator;
    } file;
};

/* Hands the line to the collector. After ERROR_BAD_ROW the collector is unchanged. */
bool line_read(struct line_reader *reader, struct text line, uint64_t number, struct error *err);

/* Takes the piece before the next separator off `rest`. After the last, `rest` is all zeros. */
struct text line_take_piece(struct text *rest, struct text separator);

/* A separator within brackets or quotes is ERROR_BAD_ROW: [12,40] is not "[12" and "40]". */
bool line_check_list(struct text list, struct text separator, struct error *err);
