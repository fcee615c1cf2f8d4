/* Merges the upper layers of a rows image into one packed layer. Merging one layer just packs it.
 */
#pragma once

#include "daemon/base/layer.h"

struct merge_request {
    const struct layer_stack *stack;
    size_t first;       /* the lowest layer to merge; with 0 the result has no tombstones */
    const char *folder; /* for a result and working space on disk; NULL for memory */
    const atomic_bool *cancelled;
};

/* The layer that takes the place of those from `first` up. It blocks the calling thread. */
struct layer *layers_merge(const struct merge_request *request, struct error *err);

/* False for a layer as a build leaves it, and for one of an earlier image format. */
bool layer_is_packed(const struct layer *layer);
