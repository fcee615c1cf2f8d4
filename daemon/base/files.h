/* Small blocking file operations. Never call them on an event loop. Failures are ERROR_DISK. */
#pragma once

#include "proto/buffer.h"

/* Appends the whole file, if it has at most `max_size` bytes. A failure leaves errno set. */
bool file_read(const char *path, size_t max_size, struct buffer *out, struct error *err);

/* Reads a token or password, without the white space around it. The caller frees it. An empty
 * file is an error. */
char *file_read_secret(const char *path, struct error *err);

/* Writes all of `bytes` at `offset`. */
bool file_write_at(int fd, struct text bytes, uint64_t offset, struct error *err);

/* Replaces the file durably and in one step, with mode 0600. It is written as PATH.tmp first. */
bool file_replace(const char *path, struct text contents, struct error *err);

/* Files with this ending in a table's folder are removed at the next start. */
#define TEMPORARY_SUFFIX ".tmp"

/* Creates such a file, and the folder if need be. `*path` is to be freed. -1 on failure. */
int file_create_temporary(const char *folder, char **path, struct error *err);

/* Makes a rename, link or unlink of `path` durable. */
bool file_sync_parent(const char *path, struct error *err);

/* Like mkdir -p, with mode 0700, durably. */
bool directory_create(const char *path, struct error *err);

/* Like rm -rf. */
bool directory_remove(const char *path, struct error *err);

/* "directory/name", to be freed; NULL without memory. */
char *path_join(const char *directory, const char *name);
