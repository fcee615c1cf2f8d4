/* Writes plain records in their packed form, as a plan says. rows_unpack is the reverse. */
#pragma once

#include "daemon/build/pack/plan.h"

/* Appends the record to the `*end` bytes of `out`. It may leave a few other bytes after it. */
bool record_pack(struct pack_plan *plan, const struct record *record, struct region *out,
                 size_t *end, struct error *err);
