/* Writes records in their packed form, as a plan says. rows_unpack is the reverse. */
#pragma once

#include "daemon/build/pack/plan.h"

/* Appends the walk's record to the `*end` bytes of `out`. It may leave a few other bytes after it.
 */
bool record_pack(struct pack_plan *plan, const struct merge_source_walk *walk, struct region *out,
                 size_t *end, struct error *err);
