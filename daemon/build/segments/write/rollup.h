/* Groups the sorted items of lines by id, into one row for each id. */
#pragma once

#include "daemon/build/segments/collector.h"

struct rollup_row {
    const struct sort_item *id;
    bool bare_id; /* LINE_BARE_ID, on any of its lines */
    uint64_t entries;
    uint64_t total_segments;
    uint32_t unique_segments;
    const uint32_t *segments; /* ascending ranks */
};

typedef bool rollup_visitor(void *context, const struct rollup_row *row, struct error *err);

/* Drains the collector, whose names are sorted. Its memory depends only on their number. */
bool rollup(struct collector *collector, rollup_visitor *visit, void *context, struct error *err);
