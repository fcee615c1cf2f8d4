/* A version of a Delta table as files to deliver, each with what its reader must know. */
#pragma once

#include "daemon/source/delta/schema.h"
#include "daemon/source/files/file_source.h"

struct delta_file;

/* All zeros to begin with, and to be freed in any case. It borrows from the listing. */
struct live_files {
    struct delta_state state;
    struct delta_schema schema;
    /* For the sink: a stamp here also changes with the file's schema, partition and deletions. */
    struct source_plan plan;
    struct source_plan listed; /* the same files, for the driver */
    struct delta_file *details;
};

/* With `state` finished, finds its files among `all` that lie in the table's folder. */
bool live_files_plan(struct live_files *live, const char *url, const struct listing *all,
                     struct error *err);

/* Reads the deletion vectors of the files that the sink, which has begun, does not have yet. */
bool live_files_read_deletions(struct live_files *live, struct file_source *files,
                               struct delivery *delivery, struct error *err);

void live_files_free(struct live_files *live);
