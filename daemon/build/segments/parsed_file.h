/*
 * What one source file gave the collector, kept so that it can be given again. It is a sealed file
 * whose summary is the digest of the source file, and whose records are in the order of its lines.
 */
#pragma once

#include "daemon/build/segments/collector.h"
#include "daemon/build/segments/io/item_file.h"

extern const struct sealed_kind parsed_file_kind;

/* All zeros is an idle recorder. */
struct recorder {
    struct collector *collector;
    struct sealed_writer writer;
    struct left_out left_out; /* as far as it is recorded */
    uint32_t file;            /* counts the files recorded */
    struct region named_in;   /* uint32_t by segment number: the last file that gave its name */
};

/* From now on it records what reaches the collector. */
bool recorder_start(struct recorder *recorder, struct collector *collector,
                    const struct workspace *workspace, struct error *err);
bool recorder_commit(struct recorder *recorder, struct digest source, const char *path,
                     struct error *err);

/* What was not committed is gone. */
void recorder_stop(struct recorder *recorder);
void recorder_free(struct recorder *recorder);

/* Replays the file at `path` until it ends or the collector is full. `name` is its source's. */
bool parsed_file_replay(const char *path, const char *name, struct collector *collector,
                        const struct workspace *workspace, struct digest *source,
                        struct error *err);
