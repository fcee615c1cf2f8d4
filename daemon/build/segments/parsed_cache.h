/*
 * The cache of parsed files. For each source file it keeps what the collector was given, so that
 * the next build can replay that instead of downloading and parsing the file. Its calls come from
 * the build's thread, except where it says otherwise.
 */
#pragma once

#include "daemon/build/segments/collector.h"
#include "daemon/source/source.h"

struct parsed_file {
    char name[DIGEST_HEX_SIZE]; /* a digest of the settings, and of all that tells the file apart */
    atomic_bool verified;       /* it is on disk and intact, so the source skips the download */
};

/* All zeros is a closed cache, which finds no file. */
struct parsed_cache {
    const struct workspace *workspace;
    struct collector *collector;
    struct digest settings;
    struct region files; /* struct parsed_file for each file of the plan, by name */
    size_t count;

    struct output out;        /* the file that is being written */
    struct left_out left_out; /* the collector's counts, as far as they are written */
    uint32_t serial;          /* counts the files written */
    struct region named_in;   /* uint32_t by segment number: the last file that gave its name */
};

/* Deletes the files that are not in the plan. `settings` stands for those that parsing obeys. */
bool parsed_cache_open(struct parsed_cache *cache, const struct workspace *workspace,
                       struct collector *collector, struct digest settings,
                       const struct source_plan *plan, struct error *err);
void parsed_cache_close(struct parsed_cache *cache);

/* For any thread. NULL if the file is not in the plan, or has no stamp that would show a change. */
struct parsed_file *parsed_cache_find(const struct parsed_cache *cache,
                                      const struct source_file *file);

/* For any thread. Sets and returns `verified`. */
bool parsed_cache_verify(const struct parsed_cache *cache, struct parsed_file *file);

/* Replays the file until it ends or the collector is full. `name` and `digest` are its source's. */
bool parsed_cache_replay(const struct parsed_cache *cache, const struct parsed_file *file,
                         const char *name, struct digest *digest, struct error *err);

/* From `start` to `stop`, what reaches the collector is written down. Only `commit` keeps it. */
bool parsed_cache_start(struct parsed_cache *cache, struct error *err);
bool parsed_cache_commit(struct parsed_cache *cache, const struct parsed_file *file,
                         struct digest digest, struct error *err);
void parsed_cache_stop(struct parsed_cache *cache);

bool parsed_cache_erase(const char *directory, struct error *err);
