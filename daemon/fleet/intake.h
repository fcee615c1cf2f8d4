/* Assembles a published version from the layers that the table has and those that it downloads. */
#pragma once

#include "daemon/build/build.h"
#include "daemon/fleet/manifest.h"
#include "daemon/fleet/place.h"

/* It starts as zeros, but for its first four members. */
struct intake {
    struct place *place;
    struct versions *versions;
    enum residence residence;
    bool is_for_history; /* the version is not about to serve */

    /* The layers that an attempt which failed had gathered, for the next one. */
    struct layer_stack spare;
    struct digest spare_names[MOST_LAYERS];
};

/* Gives the open stack, with all that is new in it checked. Damage is ERROR_BAD_DATA. */
bool intake_run(struct intake *intake, const struct kept_version *version,
                struct build_progress *progress, struct layer_stack *stack, struct error *err);

/* Drops the spare layers. */
void intake_forget(struct intake *intake);
