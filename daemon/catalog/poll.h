/*
 * One poll's work: fetching and building, what to make of a failure, and when to poll next. It has
 * no lock, since only the table's poll job calls it. Moments are monotonic_ms(), or NEVER.
 */
#pragma once

#include "daemon/build/build.h"
#include "daemon/fleet/follower.h"
#include "daemon/versions/versions.h"

/* What one poll leaves for the next. All zeros has seen nothing. */
struct poll_memory {
    struct table_settings *settings; /* held: those that `source` was opened with */
    struct source *source;
    struct follower *follower; /* in place of `source` */
    bool has_loaded;           /* under these settings */
    unsigned failures_in_a_row;
    struct digest logged; /* of the error that was logged last */

    /* The source's cursor when its data was refused. The data is not downloaded again until that
     * changes, or until `refused_until`. */
    char *refused_cursor;
    char refused_id[VERSION_ID_SIZE]; /* if it got as far as a guard */
    int64_t refused_until;
    struct error refusal;
};

struct poll {
    struct build_request request;
    struct versions *versions;
    bool is_reload; /* an operator asked for it, so refused data is tried again */
    struct follower_poll followed;

    /* The version that the build may lay its changes on. */
    struct build_base base;
    char base_id[VERSION_ID_SIZE];
    struct version *base_version; /* held, once it is open */

    enum fetch_result result;
    struct built built; /* the caller frees it */
    struct error err;
};

/* Takes over the reference. Other settings than the last start the memory afresh. */
void poll_use_settings(struct poll_memory *memory, struct table_settings *settings);
void poll_forget(struct poll_memory *memory);

/* Sets `result`, `built` and `err`. */
void poll_build(struct poll_memory *memory, struct poll *poll);

/* How a poll went, as the status tells it. */
struct poll_outcome {
    struct error error; /* this poll's, or one that still stands; else ERROR_NONE */
    char held[VERSION_ID_SIZE];
    char publisher_pin[VERSION_ID_SIZE];
    char waiting[WAITING_SIZE];
    char selected[WAITING_SIZE];
    bool has_failed;
};

/* The outcome if what was built is published, or if nothing was built. */
struct poll_outcome poll_success(const struct poll *poll);

/* After the publication, if there was one. Returns when the next poll is due. */
int64_t poll_conclude(struct poll_memory *memory, struct poll *poll, struct poll_outcome *outcome);
