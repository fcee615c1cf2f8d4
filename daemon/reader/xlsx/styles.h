/* A workbook stores dates and codes such as 01067 as numbers. Only a cell's style tells them. */
#pragma once

#include "daemon/reader/xlsx/part.h"

/* A style's number format, as far as it changes what a number means. */
enum number_kind {
    NUMBER_PLAIN,
    NUMBER_DATE,
    NUMBER_TIME,
    NUMBER_TIMESTAMP,
    NUMBER_DURATION,
    NUMBER_PADDED,
};

enum { PATTERN_SIZE = 40, PATTERN_DIGIT = '\1' };

struct number_format {
    uint32_t id;
    enum number_kind kind;
    char pattern[PATTERN_SIZE]; /* of a padded number: its text, with PATTERN_DIGIT for each 0 */
};

/* All zeros is none. */
struct cell_styles {
    struct part_handler handler;
    bool in_formats;
    bool in_styles;
    struct region formats; /* those that the workbook defines */
    size_t format_count;
    struct region styles; /* a format for each style */
    size_t count;
};

bool cell_styles_read(struct cell_styles *styles, struct archive_members *members,
                      const struct archive_member *part, struct error *err);

/* A style that the workbook lacks is plain. */
static inline const struct number_format *cell_styles_format(const struct cell_styles *styles,
                                                             uint64_t style)
{
    static const struct number_format plain;
    return style < styles->count ? (const struct number_format *)styles->styles.data + style
                                 : &plain;
}

void cell_styles_free(struct cell_styles *styles);
