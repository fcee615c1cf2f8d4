/*
 * Takes a table's versions from its `follow` place. A poll of it stands in for a build. It has no
 * lock, since only the table's poll job calls it.
 */
#pragma once

#include "daemon/build/build.h"
#include "daemon/versions/versions.h"

struct follower;

/* Both outlive it. It does no I/O. */
struct follower *follower_open(const struct table_settings *settings, struct versions *versions,
                               struct error *err);
/* Takes NULL. */
void follower_close(struct follower *follower);

struct follower_poll {
    bool is_forced; /* takes even a manifest that is older than the last */

    /* Results. */
    char pinned[VERSION_ID_SIZE]; /* the publisher's pin, or empty */
    bool must_erase;              /* so another poll is due at once */
};

/* As build_run. Of the request, it uses only `fetch` and `progress`. */
enum fetch_result follower_poll(struct follower *follower, const struct build_request *request,
                                struct follower_poll *poll, struct built *built, struct error *err);

/* Adds a version to those that the table keeps. ERROR_VERSION_GONE if the publisher lacks it. */
bool follower_fetch(struct follower *follower, const char *id, const atomic_bool *cancelled,
                    struct error *err);
