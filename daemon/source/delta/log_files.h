/* Which files of a Delta table's log make its newest version, going by their names. */
#pragma once

#include "daemon/source/delta/pool.h"
#include "daemon/source/files/listing.h"

#define DELTA_LOG "_delta_log/"

/* The commit, or else the checkpoint, of the highest version; NULL if there is none. */
const struct source_file *log_files_newest(const struct listing *log);

/* The version that a commit or a checkpoint is of; 0 for another file. */
uint64_t log_file_version(const char *name);

/* The parts of the newest whole checkpoint, if any, and then every later commit. */
bool log_files_choose(const struct listing *log, struct delta_pool *pool, struct source_plan *plan,
                      struct error *err);

/* The entry of a file that the log names. Fails with ERROR_SOURCE_MISSING. */
const struct listed_file *delta_find_file(const struct listing *listing, const char *name,
                                          struct error *err);
