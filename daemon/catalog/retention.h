/* Which old versions stay, in memory and on disk. No lock of the tables may be held. */
#pragma once

#include "daemon/catalog/roster.h"

/*
 * Drops what is too old and unmaps what is idle. Then drops the oldest versions of all tables until
 * they fit in history_bytes and the disk has room for `needed` more.
 */
void retention_run(const struct roster *roster, const struct state_dir *state, uint64_t needed);

/* Drops the old versions that are kept in memory because they could not be saved. */
void retention_shed_memory(struct table *entry);
