/* An external merge sort: it puts any number of items in order, in bounded memory. */
#pragma once

#include "daemon/build/segments/io/stream.h"

struct sorter;

/* `workspace` outlives the sorter. Beyond `memory` bytes it spills there. */
struct sorter *sorter_create(const struct workspace *workspace, uint64_t memory, struct error *err);

bool sorter_add(struct sorter *sorter, const struct sort_item *item, struct error *err);

/* Visits all items in order. Call it once, after the last is added. The sort is not stable. */
bool sorter_drain(struct sorter *sorter, item_visitor *visit, void *context, struct error *err);

void sorter_free(struct sorter *sorter);
