/*
 * Brings a place into line with a table's versions, one pass at a time. The order within a pass
 * lets a follower read at any moment, and makes a crash harmless:
 *
 *   1. the claim, so that a second publisher changes nothing
 *   2. the layers of the version to serve, and its own file
 *   3. the manifest, if nobody else has changed it
 *   4. deleting what is no longer needed
 *   5. the other versions that are kept
 *
 * It has no lock, since only the publisher's job calls it. Moments are monotonic_ms().
 */
#pragma once

#include "daemon/fleet/place_index.h"
#include "daemon/fleet/publisher_record.h"

/* What one pass leaves for the next. */
struct mirror {
    struct table_settings *settings; /* held */
    struct place_index index;
    uint64_t writer;
    bool has_claim;
    uint64_t sequence; /* of the last manifest that it has seen or written under its claim */
    bool has_written;
    unsigned misses;   /* passes in a row that found a layer to be gone */
    int64_t rested_at; /* no pass is to start before */
    int64_t listed_at;
    int64_t served_from;   /* timestamp_now(): the start of the period that it published last */
    int64_t waiting_since; /* for a merge, or NEVER */
};

struct mirror_pass {
    struct publisher_record record;
    const atomic_bool *cancelled;
    const atomic_bool *interrupted; /* there is more to publish, which comes before steps 4 and 5 */
    bool is_check;                  /* an operator has asked for the place to be checked */
    /* Called as soon as it is known which version followers get. */
    void (*tell_published)(struct mirror_pass *pass, const char *id);

    bool has_erased; /* nothing from before the record's `erased_at` is left */
    int64_t due;     /* of the next pass, if nothing happens meanwhile */
};

/* Takes over the reference to the settings, which name a place. */
struct mirror *mirror_open(struct table_settings *settings, struct versions *versions,
                           struct error *err);
/* Takes NULL. */
void mirror_close(struct mirror *mirror);

bool mirror_run(struct mirror *mirror, struct mirror_pass *pass, struct error *err);
