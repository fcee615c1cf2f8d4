/* Sorted runs of items in an unnamed file, and their merging. */
#pragma once

#include "daemon/build/segments/io/stream.h"

/* It starts as all zeros but for `workspace`. */
struct spill {
    const struct workspace *workspace;
    struct output out;
    struct region ends; /* uint64_t: where each run ends and the next starts */
    size_t run_count;
    size_t largest_item;
};

/* A run is `begin`, its items in order, then `end`. */
bool spill_begin_run(struct spill *spill, struct error *err);
item_visitor spill_append;
bool spill_end_run(struct spill *spill, struct error *err);

/* Visits all items in order, with about `memory` bytes of buffers. */
bool spill_merge(struct spill *spill, uint64_t memory, item_visitor *visit, void *context,
                 struct error *err);

void spill_close(struct spill *spill);
