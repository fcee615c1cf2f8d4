/*
 * Publishes one table's versions to its `publish` place, as a job of the scheduler. It holds no
 * lock while it waits for the place, so it delays neither lookups nor loads. A table without that
 * setting has a publisher too, which does nothing. Any thread but an event loop may call these.
 */
#pragma once

#include "daemon/runtime/scheduler.h"
#include "daemon/versions/versions.h"

struct publisher;

/* The arguments outlive it. It does nothing before publisher_configure. */
struct publisher *publisher_create(struct scheduler *scheduler, struct versions *versions,
                                   struct error *err);
void publisher_configure(struct publisher *publisher, struct table_settings *settings);
/* Cancels the pass in progress, and starts no other. */
void publisher_stop(struct publisher *publisher);
/* After publisher_stop: waits for the pass to end. */
void publisher_close(struct publisher *publisher);
/* After versions_close. Takes NULL. */
void publisher_free(struct publisher *publisher);

/* Has the place listed and repaired now. */
void publisher_check(struct publisher *publisher);

/* After versions_erase: makes it durable that the place and the followers are to do the same. It
 * then waits a short while for the place. */
bool publisher_erase(struct publisher *publisher, struct error *err);

/* `published` is left empty if it is not known, and `fault` gets ERROR_NONE if all is well. */
void publisher_describe(struct publisher *publisher, char published[VERSION_ID_SIZE],
                        struct error *fault);
