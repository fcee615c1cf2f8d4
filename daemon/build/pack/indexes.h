/* Fills the index and the reverse index of a merged layer, which is otherwise complete and open. */
#pragma once

#include "daemon/build/pack/source.h"

/* Also the filter, if it has one. `names` is at least how many the index will hold. */
bool merged_fill_index(struct merge_source *source, const struct image *merged, uint64_t names,
                       struct error *err);

/* Its section has room for the pairs of all the source's layers. `*count` is how many it got. */
bool merged_fill_reverse_index(struct merge_source *source, const struct image *merged,
                               uint64_t *count, struct error *err);
