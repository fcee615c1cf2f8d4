/*
 * Columns that have one value for a whole file: a Delta table's partition values, and the
 * NAME=VALUE folders that a setting names. A sink in front of the build's adds them to each row.
 */
#pragma once

#include "daemon/reader/input.h"

/* All zeros is none. */
struct partition {
    struct row_sink sink;
    struct row_sink *target;
    struct read_options options; /* `key` and `value` name only what the file itself must have */
    const char **key;

    struct partition_column *columns;
    size_t count;
    bool file_has_some; /* where a row has its own cell, that counts */
    struct region cells;
};

/* For a file that its sink has opened. If it has such columns, the input gets this sink and these
 * options. */
bool partition_start(struct partition *partition, struct input *input,
                     const struct reader_host *host, struct error *err);

void partition_clear(struct partition *partition);
