/* Lists local files, following symlinks, and describes each by what stat says. */
#pragma once

#include <sys/stat.h>

#include "daemon/source/files/listing.h"

/* Changes with the file's inode, size, mtime or ctime. */
const char *local_stamp(char out[LOCAL_STAMP_SIZE], const struct stat *status);

/* Describes a file, and notes in the listing how lately it changed. */
struct source_file local_describe(struct listing *listing, const char *name,
                                  const struct stat *status, char stamp[LOCAL_STAMP_SIZE]);

/* Explains errno for a path that could not be read, and is false. */
bool local_failure(const char *path, struct error *err);

/* Adds all that lies beneath `folder`. */
bool local_walk(const struct source_options *options, const char *folder,
                const atomic_bool *cancelled, struct listing *listing, struct error *err);
