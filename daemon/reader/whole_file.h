/*
 * A file that is read at any offset, for formats that cannot be parsed as their bytes arrive. It is
 * a local file in its place, or else a spool: an unnamed file, or memory if there is no folder.
 */
#pragma once

#include "daemon/reader/input.h"

struct whole_file {
    uint64_t size;
    struct reader_host *host;

    /* Not for formats, unless they make a spool of their own. */
    struct reader *reader;
    int fd; /* -1 if it is in memory */
    bool owns_fd;
    struct region memory;
};

/*
 * Reads exactly `size` bytes. A range that passes the end of the file is ERROR_BAD_DATA. It also
 * reports progress, and fails once the load is cancelled. Errors do not name the file.
 */
bool whole_file_read(struct whole_file *file, uint64_t offset, size_t size, void *out,
                     struct error *err);

/*
 * Reports `bytes` of decoded data, and fails once the load is cancelled. A format whose data
 * inflates calls it every few hundred KiB or few thousand rows.
 */
bool whole_file_advance(struct whole_file *file, uint64_t bytes, struct error *err);

/* Starts an empty spool. */
void whole_file_create(struct whole_file *file, struct reader *reader, struct reader_host *host);
bool whole_file_append(struct whole_file *file, struct text bytes, struct error *err);
void whole_file_close(struct whole_file *file);
