/* Counts what a build reads, and writes that as the JSON of the report route. */
#pragma once

#include "proto/buffer.h"

struct build_report {
    int64_t started_at;
    int64_t started_ms; /* monotonic_ms() */
    uint64_t files;
    uint64_t folders;
    struct buffer folder; /* the one being read */
    uint64_t lines_before_folder;
    struct buffer folder_lines; /* JSON members, the last without its value */
};

struct build_report report_start(void);

/* Counts a file. Those of one folder come together. `lines` is how many came before this file. */
void report_file(struct build_report *report, const char *name, uint64_t lines);

/* Appends the JSON, with now as the end. `max_lines` of 0 is none. */
bool report_write(const struct build_report *report, uint64_t lines, uint64_t unique_ids,
                  uint64_t max_lines, struct buffer *out, struct error *err);

void report_free(struct build_report *report);
