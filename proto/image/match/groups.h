/* Walks the groups of a layer's intervals that came from elsewhere, for rows/check.c. */
#pragma once

#include "proto/image/match/intervals.h"

/* Starts as zeros. */
struct group_walk {
    uint64_t offset; /* of this group, in its section */
    uint64_t end;
    struct stored_rows {
        const char *rows;
        uint32_t count;
    } lists[2]; /* the winners and the covered */
};

/* False after the last group, and at one that does not lie within the section. */
bool groups_next(const struct row_layout *layer, struct group_walk *walk);

/* Whether a walk that has ended has passed all groups. */
bool groups_are_done(const struct row_layout *layer, const struct group_walk *walk);

/* Whether this group's directory agrees with its starts. */
bool group_directory_is_valid(const struct row_layout *layer, const struct group_walk *walk);
