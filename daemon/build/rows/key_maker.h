/* Makes a record's key, with its notes, from the key cells of a row. */
#pragma once

#include "daemon/build/rows/encode.h"

/* Starts as zeros. A key that it made lasts until it makes the next, and no longer than its parts.
 */
struct key_maker {
    struct buffer text;
    struct buffer notes;
    struct buffer spelling;
    struct buffer name;
    struct buffer value;
};

/* A part that is not of its type fails with ERROR_BAD_ROW. */
bool key_make(struct key_maker *maker, const struct key_style *style, const struct key_part *parts,
              struct row_key *key, struct error *err);

/* For duplicates that become one record: start from the key whose spelling is kept, then add the
 * names of each other key to its notes. `key` is invalid once `maker->notes` has failed. */
void key_merge_start(struct key_maker *maker, struct row_key *key);
void key_merge(struct key_maker *maker, const struct key_style *style, struct row_key *key,
               const struct row_key *other);

void key_maker_free(struct key_maker *maker);
