/*
 * What a publisher knows of the layers and versions at its place, so that a change needs no listing
 * of the whole history. It copies in what is missing, and deletes what is no longer needed.
 */
#pragma once

#include <sys/queue.h>

#include "daemon/fleet/manifest.h"
#include "daemon/fleet/place.h"

/*
 * Deleting, or uploading old versions. Such work stops when there is a new version to publish, but
 * only after it has run for a while, or it would never be done for a table that changes often.
 */
struct chore {
    const atomic_bool *interrupted;
    int64_t began_at; /* monotonic_ms() */
};

bool chore_is_to_yield(struct chore chore);

/* It starts as zeros, but for its first two members. */
struct place_index {
    struct place *place;
    struct versions *versions;
    size_t count;
    uint64_t uploads; /* of layers, so far */
    void *by_name;    /* for tsearch */
    LIST_HEAD(, placed_file) files;
};

/* Lists the place. With `distrusts`, each version's file is also read again before it counts. */
bool place_index_refresh(struct place_index *index, bool distrusts, struct error *err);

/* Puts whatever the place lacks of this version there: first the layers, then its own file. */
bool place_index_supply(struct place_index *index, const struct kept_version *version,
                        struct error *err);

/*
 * Notes which files none of these versions needs. A version's own file is to go at once, and a
 * layer when it has been needless for `grace_ms`. Returns when the first is due, or NEVER.
 */
int64_t place_index_mark(struct place_index *index, const struct kept_versions *kept,
                         int64_t grace_ms);

/* Deletes the files that are due, but succeeds early once the chore is to yield. */
bool place_index_sweep(struct place_index *index, struct chore chore, struct error *err);

/* It then knows of no file. */
void place_index_clear(struct place_index *index);
