/* The records of a build, appended at the place that they will have in the image. */
#pragma once

#include "daemon/base/row.h"
#include "daemon/build/rows/dictionary.h"
#include "daemon/build/rows/line_map.h"
#include "daemon/build/rows/sketch.h"

#define FIRST_RECORD sizeof(struct row_header)

struct record_list {
    struct region memory;
    size_t end;
    uint64_t count;
    uint64_t other_names;
    uint64_t removals;
    uint64_t sum; /* of the hashes of all but the removals; not kept while the dictionary is off */
    bool collected;
    struct dictionary_builder dictionary;
    struct line_map lines;
    struct sketch keys;
    size_t open_payload; /* where the payload of the record being written starts */
    uint64_t open_hash;  /* of that record so far */
    struct region batch_codes;
};

/* The keys and values of a `struct row_batch`, with the same padding. It has no removal. */
struct value_batch {
    struct row_key *keys;
    struct cell_value *values;    /* `count` for each of `width` slots, in the slots' order */
    struct batch_column *columns; /* that they were made from */
    size_t width;
    size_t count;
    size_t size; /* at least that of all the texts and notes */
};

/* Puts values in the order of their slots, which they mostly have. */
void values_sort(struct cell_value *values, size_t count);

/* With `folder`, all that grows lies in files there. */
void records_init(struct record_list *records, bool collected, uint64_t seed, const char *folder);

/* Appends a whole record. The values are in the order of their slots. */
bool records_append(struct record_list *records, const struct row_key *key,
                    const struct cell_value *values, size_t count, uint64_t input_line,
                    struct error *err);

/* The same for records on consecutive lines, unless they are collected. */
bool records_append_batch(struct record_list *records, const struct value_batch *batch,
                          uint64_t first_line, struct error *err);

/* records_append in steps. Only a collected record has more than one row. */
bool records_open(struct record_list *records, const struct row_key *key, struct error *err);
bool records_add_row(struct record_list *records, const struct cell_value *values, size_t count,
                     struct error *err);
bool records_close(struct record_list *records, const struct row_key *key, uint64_t input_line,
                   struct error *err);

/* records_add_row for each row of a payload from elsewhere. `values` has room for a row. */
bool records_copy_rows(struct record_list *records, struct payload payload,
                       const struct dictionary *dictionary, struct cell_value *values,
                       struct error *err);

/* The same for a whole record. A plain one needs no `dictionary`. */
bool records_copy(struct record_list *records, const struct record *record,
                  const struct dictionary *dictionary, struct cell_value *values,
                  uint64_t input_line, struct error *err);

void records_free(struct record_list *records);

/* Records that are being read in order to be written again. */
struct old_records {
    struct record_list list;
    struct dictionary dictionary;
    struct region dictionary_bytes;
};

/* Leaves `records` empty. `old` is to be freed even after a failure. */
bool records_take_out(struct record_list *records, uint32_t slots, struct old_records *old,
                      struct error *err);
void old_records_free(struct old_records *old);
