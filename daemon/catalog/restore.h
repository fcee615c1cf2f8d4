/* What a table serves from its folder before its source has given it anything. */
#pragma once

#include "daemon/catalog/entry.h"

/* For a new entry: reads the ledger, and resumes unless that would hold up the start. */
bool restore_history(struct table *entry, struct error *err);

/* If nothing serves: serves the pinned version, or else the newest, if its snapshot is good. */
void restore_resume(struct table *entry);

/* If nothing serves or is pinned: serves the last version that has a good snapshot, as stale. */
void restore_fall_back(struct table *entry);

/*
 * If a mapped snapshot serves, and there is room: serves a copy in memory instead. Mapping is the
 * quickest way to start, but the kernel may evict such pages, and they are not huge ones.
 */
void restore_into_memory(struct table *entry);

/* At start, for the folder of a table that is no longer defined: in the end it is emptied. */
void restore_tend_orphan(struct state_dir *state, const char *folder);
