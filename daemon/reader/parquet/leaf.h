/*
 * Reads one leaf of the schema through a row group, a page at a time and from that a batch of
 * entries at a time. An entry is a value, or stands for a null or an empty list at or above the
 * leaf: its definition level counts the optional and repeated nodes that are there, and its
 * repetition level says which list it continues, with 0 for a new row.
 */
#pragma once

#include "daemon/reader/parquet/page.h"
#include "daemon/reader/parquet/spelling.h"
#include "daemon/reader/parquet/values.h"

struct levels {
    uint32_t definition;
    uint32_t repetition;
};

/* All zeros but for the first members, and to be freed. */
struct leaf {
    const struct schema_node *node;
    struct value_spelling spelling;
    struct levels greatest;
    uint32_t column; /* for its cells */
    bool is_nested;  /* the levels of its entries are needed */

    /* The batch. An entry without a value has a null cell. */
    uint32_t next;
    uint32_t count;
    struct cell cells[BATCH_ROWS];
    uint32_t ids[BATCH_ROWS]; /* with a dictionary: the indexes, and for a null the one after all */
    uint32_t definitions[BATCH_ROWS];
    uint32_t repetitions[BATCH_ROWS];

    struct chunk_place chunk; /* what is left of it */
    uint32_t left_in_page;
    bool uses_dictionary;
    struct hybrid_decoder repetition_levels;
    struct hybrid_decoder definition_levels;
    struct hybrid_decoder indexes;
    struct value_decoder values;
    struct region page;
    struct region spelled;

    uint32_t dictionary_count;
    bool is_dictionary_spelled;
    struct region dictionary_page;
    struct region dictionary_cells;
    struct region dictionary_spelled;
    struct region memo;
};

bool leaf_start_group(struct leaf *leaf, const struct parquet_footer *footer, struct error *err);

/* Replaces the batch, whose texts end with it. Fails if no entry is left. */
bool leaf_refill(struct leaf *leaf, struct page_source *source, struct error *err);

static inline bool leaf_is_at_end(const struct leaf *leaf)
{
    return leaf->next == leaf->count && !leaf->chunk.entries;
}

/* Makes sure that the entry at `next` is there. */
ALWAYS_INLINE bool leaf_fill(struct leaf *leaf, struct page_source *source, struct error *err)
{
    return LIKELY(leaf->next < leaf->count) || leaf_refill(leaf, source, err);
}

/* The batch from `next` on. */
static inline struct batch_column leaf_rest(const struct leaf *leaf)
{
    struct batch_column rest = {.cells = leaf->cells + leaf->next};
    if (leaf->uses_dictionary && leaf->dictionary_count) {
        rest.ids = leaf->ids + leaf->next;
        rest.memo = (struct value_memo *)leaf->memo.data;
    }
    return rest;
}

void leaf_free(struct leaf *leaf);
