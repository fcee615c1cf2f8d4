/*
 * A rows image while it is being built. The builder owns it.
 *
 * Rows are appended as records (records.c) without a look at earlier ones. The index is made at the
 * end, when its size is known, in one prefetched pass (indexer.c). That pass also finds the records
 * that repeat a key; if there are any, the records are rewritten with one for each key (dedup.c)
 * and indexed again. Then the other sections are written (finish.c, reverse.c).
 *
 * So that repeats cannot pile up, the records are also deduplicated on the way, whenever an
 * estimate of the distinct keys says that a fifth of them is waste. They must have grown by a
 * quarter since the last time, which keeps the build linear. A file without repeats skips this.
 */
#pragma once

#include "daemon/build/rows/builder.h"
#include "daemon/build/rows/key_maker.h"
#include "daemon/build/rows/pairs.h"
#include "daemon/build/rows/records.h"

struct draft {
    const struct row_rules *rules;
    const struct limits *limits;
    struct key_style style;
    uint64_t seed;
    unsigned cores;
    struct record_list records;
    struct file_list files;
    uint32_t slots;            /* the columns after the key, so far */
    struct cell_value *values; /* room for one more than that */
    struct key_maker key_maker;
    struct buffer scratch;
    uint64_t duplicates;
};

/* The records that repeat an earlier one's key. Starts as zeros. */
struct repeats {
    struct region pairs; /* the offsets of a key's first record and of a later one */
    size_t count;
    struct region later; /* a bit for each record: is it such a later one? */
};

/* The file and line of the record at an offset. It takes linear time, so it is for messages. */
const char *draft_describe(const struct draft *draft, uint64_t offset, char out[LINE_TEXT_SIZE]);
#define RECORD_LINE(draft, offset) draft_describe(draft, offset, (char[LINE_TEXT_SIZE]){0})

/* Puts an index after the records, in their own region, and fills in `repeats`. */
bool draft_index(struct draft *draft, struct hash_index *index, struct repeats *repeats,
                 struct error *err);

/* Clears and fills the index. False, leaving it invalid, if the records need the serial pass. */
bool draft_index_in_parallel(const struct draft *draft, const struct hash_index *index);

/* Deduplicates the records until each key has one, and leaves them indexed. */
bool draft_dedup(struct draft *draft, struct hash_index *index, struct error *err);

/* Writes the rest of the image after the records. */
bool draft_finish(struct draft *draft, const struct text *column_names, uint32_t value_column,
                  size_t *size, struct error *err);

/* Fills the reverse section, whose offset is set, of an otherwise finished image. */
bool draft_reverse(struct draft *draft, struct error *err);
