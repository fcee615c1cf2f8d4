/*
 * A file of records that outlasts its build:
 *
 *     | magic 8 | format 4 | records | summary 16 | XXH3-128 of all before it |
 *
 * It has no name until it is whole, and none of it is used until its checksum has been checked.
 */
#pragma once

#include "daemon/build/segments/io/stream.h"

struct sealed_kind {
    char magic[8];
    uint32_t format;
};

/* Sixteen bytes that are only known at the end. */
union sealed_summary {
    uint64_t count;
    struct digest digest;
};

/* All zeros is a closed writer. */
struct sealed_writer {
    bool open;
    struct output out;
};

bool sealed_create(struct sealed_writer *writer, const struct workspace *workspace,
                   const struct sealed_kind *kind, struct error *err);

/* Replaces `path` in one step; with `durably`, in a way that survives a power cut. */
bool sealed_commit(struct sealed_writer *writer, union sealed_summary summary, const char *path,
                   bool durably, struct error *err);

/* What was not committed is gone. */
void sealed_writer_close(struct sealed_writer *writer);

/* All zeros is a closed reader. */
struct sealed_reader {
    bool open;
    struct item_input in;
    struct region buffer;
    union sealed_summary summary;
};

enum sealed_state { SEALED_SOUND, SEALED_ABSENT, SEALED_DAMAGED, SEALED_FAILED };

/* Sets `err` unless the file is sound. The reader is to be closed in any case. */
enum sealed_state sealed_open(struct sealed_reader *reader, const struct workspace *workspace,
                              const struct sealed_kind *kind, const char *path, struct error *err);
void sealed_reader_close(struct sealed_reader *reader);
