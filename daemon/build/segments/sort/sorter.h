/* Puts any number of records in order, in bounded memory. */
#pragma once

#include "daemon/build/segments/io/stream.h"

struct sorter;

/* `workspace` outlives the sorter. Beyond `memory` bytes it spills there. */
struct sorter *sorter_create(const struct workspace *workspace, uint64_t memory, struct error *err);

bool sorter_add(struct sorter *sorter, const struct sort_item *item, struct error *err);

/* Once, after the last record. Those of one id come together, in no particular order. */
bool sorter_drain(struct sorter *sorter, item_visitor *visit, void *context, struct error *err);

void sorter_free(struct sorter *sorter);
