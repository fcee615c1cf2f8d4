/*
 * A checksummed file of items that outlasts its build, written and read as a stream:
 *
 *     | magic 8 | format 4 | items | summary 16 | digest 16 |
 *
 * It has no name until it is whole, and none of it is used until its digest has been checked.
 */
#pragma once

#include "daemon/base/checksummed.h"
#include "daemon/build/segments/io/stream.h"

/* What is only known once the items are written. */
union item_file_summary {
    uint64_t numbers[2];
    struct digest digest;
};

/* The caller appends the items to `out`, and closes it in any case. */
bool item_file_create(struct output *out, const struct workspace *workspace,
                      const struct file_type *type, struct error *err);

/* Replaces `path` in one step; with `durably`, in a way that survives a power cut. */
bool item_file_commit(struct output *out, union item_file_summary summary, const char *path,
                      bool durably, struct error *err);

/* A file that is being read. All zeros is a closed one. */
struct item_file {
    bool open;
    struct item_input in;
    struct region buffer;
    union item_file_summary summary;
};

/* Reads the whole file to check it, and leaves `in` at the first item. Close it in any case. */
enum stored item_file_open(struct item_file *file, const struct workspace *workspace,
                           const struct file_type *type, const char *path, struct error *err);
void item_file_close(struct item_file *file);
