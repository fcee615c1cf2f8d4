/*
 * A rows image while it is being built. The builder owns it.
 *
 * Rows are appended as records (records.c) without a look at earlier ones. The index is made at the
 * end, when its size is known, in one prefetched pass (indexer.c). That pass also finds the records
 * that repeat a key; if there are any, the records are rewritten with one for each key (dedup.c)
 * and indexed again. Then the other sections are written (finish.c, reverse.c).
 *
 * So that repeats cannot pile up, the records are also deduplicated on the way, whenever an
 * estimate of the distinct keys says that half of them is waste; or a fifth, once they take much of
 * the memory budget. They must have grown by as much since the last time, which keeps the build
 * linear. A file without repeats skips this.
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
    const char *folder; /* for a build on disk, or NULL */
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
    struct region later; /* a bit for each such later one, at its offset over SMALLEST_RECORD */
};

enum { SMALLEST_RECORD = 2 };

static inline bool repeats_has_later(const struct repeats *repeats, uint64_t offset)
{
    uint64_t bit = offset / SMALLEST_RECORD;
    return repeats->count && repeats->later.data[bit / 8] >> bit % 8 & 1;
}

struct draft_columns {
    const struct text *names;
    uint32_t count;
    uint32_t value; /* or NO_COLUMN */
};

/* The stack that a layer is to lie on, and the rows of it that the layer replaces or deletes. */
struct stack_below {
    uint64_t rows;
    uint64_t sum;
    uint64_t hidden_rows;
    uint64_t hidden_sum;
};

/* Those of IMAGE_RULES that the draft has. */
uint32_t draft_rule_flags(const struct draft *draft);

/* The file and line of the record at an offset. It takes linear time, so it is for messages. */
const char *draft_describe(const struct draft *draft, uint64_t offset, char out[LINE_TEXT_SIZE]);
#define RECORD_LINE(draft, offset) draft_describe(draft, offset, (char[LINE_TEXT_SIZE]){0})

/* Puts an index after the records, in their own region, and fills in `repeats`. That is NULL if
 * the keys are known to differ. */
bool draft_index(struct draft *draft, struct hash_index *index, struct repeats *repeats,
                 struct error *err);

/* Clears and fills the index. False, leaving it invalid, if the records need the serial pass. */
bool draft_index_in_parallel(const struct draft *draft, const struct hash_index *index);

/* Deduplicates the records until each key has one. With `index`, it leaves them indexed. */
bool draft_dedup(struct draft *draft, struct hash_index *index, struct error *err);

/* Writes the rest of the image after the records, and hands it over. With `below`, the records have
 * different keys, and their removals stay as tombstones. */
struct layer *draft_finish(struct draft *draft, const struct draft_columns *columns,
                           const struct stack_below *below, struct error *err);
