/*
 * One build of a segment table:
 *
 *     file --> parser --> collector --> sorter --> rollup --> image writer
 *                             |                      |
 *                        parsed cache           key registry
 *
 * Its calls come from one thread at a time, except for segment_build_has_file.
 */
#pragma once

#include "daemon/build/segments/collector.h"
#include "daemon/source/source.h"

/* What it points to outlives the build. */
struct segment_site {
    struct segment_rules rules;
    struct digest shape;        /* stands for the settings that parsing obeys */
    struct workspace workspace; /* its folder lasts from build to build */
    int image_fd;
    uint64_t image_offset; /* page-aligned */
    bool has_versions;     /* then a missing key registry is an error */
    bool clean;            /* forget the keys and the cache */
};

struct segment_result {
    uint64_t image_size;
    struct left_out left_out;
    struct digest contents; /* of the rows, their keys included */
};

struct segment_build;

struct segment_build *segment_build_create(const struct segment_site *site,
                                           const struct source_plan *plan, struct error *err);
void segment_build_free(struct segment_build *build);

/* Whether the file is cached. If so, it is opened and closed without bytes. */
bool segment_build_has_file(struct segment_build *build, const struct source_file *file);

bool segment_build_open_file(struct segment_build *build, const struct source_file *file,
                             struct error *err);
/* Takes decompressed bytes. After FLOW_ENOUGH, from this or the next, only `finish` follows. */
enum source_flow segment_build_feed(struct segment_build *build, struct text bytes,
                                    struct error *err);
/* `digest` is that of the file's bytes; for a cached file, this sets it. */
enum source_flow segment_build_close_file(struct segment_build *build, struct digest *digest,
                                          struct error *err);

uint64_t segment_build_lines(const struct segment_build *build);

/* Writes the image, and makes the new ids' keys durable. */
bool segment_build_finish(struct segment_build *build, struct segment_result *result,
                          struct error *err);
