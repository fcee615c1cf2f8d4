/* What a kind of table does between a source's bytes and a finished image. */
#pragma once

#include "daemon/base/memory.h"
#include "daemon/settings/settings.h"
#include "daemon/source/source.h"
#include "proto/image/image.h"

/* All of it outlives the build. */
struct build_site {
    const struct table_settings *settings;
    const struct image *base; /* what an incremental plan applies to, else NULL */
    const atomic_bool *cancelled;
    unsigned cores;
    atomic_uint_fast64_t *lines; /* progress, for the build to keep up to date */

    /* Only for a kind that `builds_on_disk`. */
    const char *directory; /* exists, and is this kind's own for as long as the table is defined */
    int image_fd;          /* an empty file in the state directory that becomes the snapshot */
    uint64_t image_offset; /* where in it the image starts; page-aligned */
    bool has_versions; /* the history has a version of this kind, which `directory` should know */
    bool clean;        /* forget what `directory` remembers of earlier builds */
};

struct skipped {
    uint64_t without_key;
    uint64_t bad;
    uint64_t duplicates;
};

struct built {
    struct region memory; /* the image, unless it is in `image_fd` */
    size_t size;
    struct skipped skipped;
    struct digest content; /* for a kind that builds on disk: of all its rows */
};

struct build;

/* A build's calls come from one thread at a time. */
struct build_kind {
    bool builds_on_disk;

    /* `plan` is borrowed for the call. */
    struct build *(*create)(const struct build_site *site, const struct source_plan *plan,
                            struct error *err);
    /* Optional: whether the file's parsed form is kept. It may run beside the other calls. */
    bool (*already_has)(struct build *build, const struct source_file *file);
    bool (*open_file)(struct build *build, const struct source_file *file, struct error *err);
    /* Decompressed. After FLOW_ENOUGH only `finish` follows, and `built.content` stands for
     * all that was read of the last file. */
    enum source_flow (*bytes)(struct build *build, struct text bytes, struct error *err);
    /* Optional. */
    bool (*record)(struct build *build, struct text key, const struct text *payload,
                   struct message_outcome *outcome, struct error *err);
    /* `digest` is that of the file's bytes; for a file it already had, the build sets it. */
    enum source_flow (*close_file)(struct build *build, struct digest *digest, struct error *err);
    bool (*finish)(struct build *build, struct built *built, struct error *err);
    void (*free)(struct build *build);

    struct image *(*open)(struct text image, struct error *err);
    /* Optional. Never runs beside a build. */
    bool (*erase_caches)(const char *directory, struct error *err);
};

extern const struct build_kind rows_kind;
extern const struct build_kind segments_kind;

/* By `enum table_kind`; NULL for any other number. */
const struct build_kind *build_kind_of(uint64_t kind);
