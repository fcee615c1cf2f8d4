/* What each kind of table does between a source's decompressed bytes and a finished image. */
#pragma once

#include "daemon/build/build.h"

/* Where a build works. The last two are only for a kind that `needs_disk`. */
struct build_files {
    struct reader_host *host; /* for its reader */
    const char *directory;    /* it is this kind's own for as long as the table is defined */
    int image_fd;             /* an empty file that becomes the snapshot */
};

/* A build's calls come from one thread at a time. */
struct build_kind {
    bool needs_disk;
    bool has_layers;    /* so it can build on the last version */
    bool reports_files; /* its answers tell of the files, so their bytes are part of its id */

    /* `base` is the last version, to which an incremental plan adds, or NULL. `plan` is borrowed
     * for the call. */
    void *(*create)(const struct build_request *request, const struct source_plan *plan,
                    const struct layer_stack *base, struct build_files files, struct error *err);
    /* Optional: whether the file's parsed form is kept. It may run beside the other calls. */
    bool (*already_has)(void *build, const struct source_file *file);
    bool (*open_file)(void *build, const struct source_file *file, struct error *err);
    /* After FLOW_ENOUGH, from this or from close_file, only `finish` follows. */
    enum source_flow (*bytes)(void *build, struct text bytes, struct error *err);
    /* Optional. */
    bool (*message)(void *build, struct text key, const struct text *payload,
                    struct message_outcome *outcome, struct error *err);
    /* `digest` is that of the file's bytes; for a file that it already had, the build sets it. */
    enum source_flow (*close_file)(void *build, struct digest *digest, struct error *err);
    /* Fills in and opens `built->stack`, and sets `built->skipped` and the digest of the rows. */
    bool (*finish)(void *build, struct built *built, struct digest *content, struct error *err);
    void (*free)(void *build);

    /* Optional. It never runs beside a build. */
    bool (*erase_caches)(const char *directory, struct error *err);
};

extern const struct build_kind rows_kind;
extern const struct build_kind segments_kind;
