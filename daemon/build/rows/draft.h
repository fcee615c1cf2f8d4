/*
 * A table in the making.
 *
 * Rows are only appended, with no look at earlier ones. The index is made at the end, when its
 * size is known, in one prefetched pass over the records (indexer.c). That pass also finds the
 * records that repeat a key; if there are any, the store is rewritten with each key's records
 * folded into one (fold.c), and indexed again.
 *
 * So that repeats cannot pile up, the store is also folded on the way whenever an estimate of its
 * different keys says that a fifth of it is waste. It must have grown by a quarter since the last
 * time, which keeps the whole build linear. A file without repeats never pays for any of this.
 */
#pragma once

#include "daemon/build/rows/builder.h"
#include "daemon/build/rows/key_maker.h"
#include "daemon/build/rows/pairs.h"
#include "daemon/build/rows/store.h"

struct draft {
    const struct row_rules *rules;
    const struct limits *limits;
    struct key_style style;
    uint64_t seed;
    unsigned cores;
    struct store store;
    struct file_list files;
    uint32_t slots;       /* the columns after the key, so far */
    struct value *values; /* room for one more than that */
    struct key_maker key_maker;
    struct buffer scratch;
    uint64_t duplicates;
};

/* Starts as zeros. */
struct repeats {
    struct region pairs; /* the offsets of a key's first record and of a later one */
    size_t count;
    struct region later; /* a bit for each record: is it such a later one? */
};

/* Puts an index after the records, in the store's own memory, and notes the repeats. */
bool draft_index(struct draft *draft, struct index *index, struct repeats *repeats,
                 struct error *err);

/* Clears and fills the index. False if that takes draft_index's care; the index is then void. */
bool draft_index_in_parallel(const struct draft *draft, const struct index *index);

/* Folds the store until each key has one record, and leaves the index of those. */
bool draft_settle(struct draft *draft, struct index *index, struct error *err);

/* Writes the rest of the image after the records. */
bool draft_seal(struct draft *draft, const struct text *column_names, uint32_t value_column,
                size_t *size, struct error *err);

/* Fills the reverse section, whose offset is set, of an otherwise finished image. */
bool draft_reverse(struct draft *draft, struct error *err);
