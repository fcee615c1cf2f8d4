/*
 * Remembers which file and line each record came from, for messages. An input line is counted
 * through all the files, and is 0 for a row copied from the previous version. The map stores runs
 * of equal steps, so a file with one line for each row costs nothing per row.
 */
#pragma once

#include "daemon/base/memory.h"
#include "proto/varint.h"

/* Starts as zeros. */
struct line_map {
    struct region runs; /* the finished ones: varint stride, varint length */
    size_t size;
    uint64_t last;
    uint64_t stride;
    uint64_t length;
};

bool line_map_end_run(struct line_map *lines, struct error *err);

ALWAYS_INLINE bool line_map_add(struct line_map *lines, uint64_t input_line, struct error *err)
{
    if (UNLIKELY(input_line - lines->last != lines->stride)) {
        if (!line_map_end_run(lines, err))
            return false;
        lines->stride = input_line - lines->last;
    }
    lines->last = input_line;
    lines->length++;
    return true;
}

/* Adds `count` consecutive lines. */
static inline bool line_map_add_run(struct line_map *lines, uint64_t first, uint64_t count,
                                    struct error *err)
{
    if (!line_map_add(lines, first, err) || (count > 1 && !line_map_add(lines, first + 1, err)))
        return false;
    lines->length += count - 1 - (count > 1);
    lines->last = first + count - 1;
    return true;
}

/* Gives each record's input line in turn. Starts as zeros, but for `lines`. */
struct line_map_walk {
    const struct line_map *lines;
    size_t offset;
    uint64_t input_line;
    uint64_t stride;
    uint64_t left;
};

uint64_t line_map_next(struct line_map_walk *walk);

/* The files' names. Starts as zeros. */
struct file_list {
    struct region names; /* for each: the input line before its first as a varint, its name, NUL */
    size_t size;
};

bool file_list_add(struct file_list *files, const char *name, uint64_t before, struct error *err);

enum { LINE_TEXT_SIZE = 300 };

/* Such as `part-1.csv line 7`. */
const char *file_list_describe(const struct file_list *files, uint64_t input_line,
                               char out[LINE_TEXT_SIZE]);
#define LINE_TEXT(files, input_line)                                                               \
    file_list_describe(files, input_line, (char[LINE_TEXT_SIZE]){0})
