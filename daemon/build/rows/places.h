/*
 * Where each record came from, for messages. A place counts lines through all the files, and 0 is
 * a row carried over from the table before. Places are kept as runs of one stride, so a regular
 * file costs nothing for each row.
 */
#pragma once

#include "daemon/base/memory.h"
#include "proto/varint.h"

/* Starts as zeros. */
struct places {
    struct region runs; /* the finished ones: varint stride, varint length */
    size_t size;
    uint64_t last;
    uint64_t stride;
    uint64_t length;
};

bool places_end_run(struct places *places, struct error *err);

ALWAYS_INLINE bool places_add(struct places *places, uint64_t place, struct error *err)
{
    if (UNLIKELY(place - places->last != places->stride)) {
        if (!places_end_run(places, err))
            return false;
        places->stride = place - places->last;
    }
    places->last = place;
    places->length++;
    return true;
}

/* Starts as zeros, but for `places`. */
struct places_walk {
    const struct places *places;
    size_t offset;
    uint64_t place;
    uint64_t stride;
    uint64_t left;
};

uint64_t places_next(struct places_walk *walk);

/* The files' names. Starts as zeros. */
struct file_list {
    struct region entries; /* varint of the place before its first line, then a name and NUL */
    size_t size;
};

bool file_list_add(struct file_list *files, const char *name, uint64_t before, struct error *err);

enum { PLACE_TEXT_SIZE = 300 };

/* Such as `part-1.csv line 7`. */
const char *file_list_describe(const struct file_list *files, uint64_t place,
                               char out[PLACE_TEXT_SIZE]);
#define PLACE_TEXT(files, place) file_list_describe(files, place, (char[PLACE_TEXT_SIZE]){0})
