/* The records of a build, appended at the place that they will have in the image. */
#pragma once

#include "daemon/build/rows/dictionary.h"
#include "daemon/build/rows/places.h"
#include "daemon/build/rows/sketch.h"
#include "proto/image/rows/layout.h"

#define FIRST_RECORD sizeof(struct row_header)

struct store {
    struct region memory;
    size_t end;
    uint64_t records;
    uint64_t other_names;
    uint64_t removals;
    bool collected;
    struct dictionary dictionary;
    struct places places;
    struct sketch keys;
    size_t open_entry; /* where the entry of the record that is being written starts */
};

/* Puts values in the order of their slots, which they mostly have. */
void values_sort(struct value *values, size_t count);

void store_init(struct store *store, bool collected, uint64_t seed);

/* A whole record. The values are in the order of their slots. */
bool store_append(struct store *store, const struct row_key *key, const struct value *values,
                  size_t count, uint64_t place, struct error *err);

/* The same in steps. Only a collected record has more than one row. */
bool store_open_record(struct store *store, const struct row_key *key, struct error *err);
bool store_add_row(struct store *store, const struct value *values, size_t count,
                   struct error *err);
bool store_close_record(struct store *store, const struct row_key *key, uint64_t place,
                        struct error *err);

/* store_add_row for each row in another store's or image's entry. `values` has room for a row. */
bool store_copy_rows(struct store *store, struct entry entry, const struct lexicon *lexicon,
                     struct value *values, struct error *err);

/* Where the record at this offset came from. It walks there, so it is only for messages. */
uint64_t store_place_of(const struct store *store, uint64_t offset);

void store_free(struct store *store);
