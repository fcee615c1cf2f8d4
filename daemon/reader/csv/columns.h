/* A CSV file's column names, and which field goes to which of the sink's columns. */
#pragma once

#include "daemon/reader/csv/split.h"

struct csv_pick {
    uint32_t field;
    uint32_t column;
    bool is_key;
};

struct csv_columns {
    struct text *names; /* empty for an unnamed column */
    size_t width;
    size_t named;
    size_t needed;     /* fields up to the last named one */
    size_t names_size; /* of all names together */
    struct csv_pick *picks;
    size_t pick_count;
    bool repeats; /* two picks have one column */
};

/* From the header, or with NULL from the `header` setting. */
bool csv_columns_init(struct csv_columns *columns, const struct csv_record *header,
                      struct input *input, struct error *err);

enum csv_echo { ECHO_NONE, ECHO_HEADER, ECHO_REORDERED };

/* Whether a record is the header again, as in concatenated files. */
enum csv_echo csv_columns_echo(const struct csv_columns *columns, const struct csv_record *record,
                               bool loosely);

/* The name of a field that goes to this column. */
struct text csv_columns_name(const struct csv_columns *columns, uint32_t column);

void csv_columns_free(struct csv_columns *columns);
