/* Fills the index of a merged layer, which is otherwise complete and open. */
#pragma once

#include "daemon/build/pack/source.h"

/* Also the filter, if it has one. `names` is at least how many the index will hold. */
bool merged_fill_index(struct merge_source *source, const struct image *merged, uint64_t names,
                       struct error *err);
