/* What a build read, as the report route gives it. */
#pragma once

#include "proto/buffer.h"

struct report {
    int64_t started_at;
    int64_t started_ms; /* on the clock that never steps */
    uint64_t files;
    uint64_t folders;
    struct buffer folder; /* the one being read */
    uint64_t lines_before_folder;
    struct buffer folder_lines; /* JSON members, the last without its value */
};

struct report report_start(void);

/* A folder's files come together. `lines` counts all before this file. */
void report_file(struct report *report, const char *name, uint64_t lines);

/* Appends the JSON, with now as the end. `max_lines` of 0 is none. */
bool report_write(const struct report *report, uint64_t lines, uint64_t unique_ids,
                  uint64_t max_lines, struct buffer *out, struct error *err);

void report_free(struct report *report);
