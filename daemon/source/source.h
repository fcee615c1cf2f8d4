/*
 * Where a table's bytes come from. A fetch blocks its thread, and a source runs one at a time. What
 * it must remember between fetches and restarts is in its cursor, which the caller keeps. No
 * cursor, name, message or description holds a secret.
 */
#pragma once

#include <stdatomic.h>

#include "daemon/base/file_layout.h"
#include "daemon/base/row.h"
#include "daemon/source/options.h"
#include "proto/buffer.h"
#include "proto/digest.h"
#include "proto/error.h"

struct source_file {
    const char *name;  /* the part after the folder or prefix, or a single file's base name */
    const char *stamp; /* changes whenever the file does */
    uint64_t size;     /* as stored; 0 if not known */
    int64_t modified_at;
    /* Set only for the files of a Delta table, whose folders' names then mean nothing. */
    const struct file_layout *layout;
    struct pair_list partition; /* columns that all its rows have, each value as JSON */
};

/* What a fetch will deliver, in order. Valid until the next `begin` or the end of the fetch. */
struct source_plan {
    const struct source_file *files;
    size_t count;
    bool incremental;    /* messages that apply on top of the version at `known_cursor` */
    uint64_t side_files; /* passed over as plainly no data */
};

enum source_flow {
    FLOW_FAILED,
    FLOW_MORE,
    FLOW_ENOUGH, /* the sink is full: end the fetch as done, with no further call */
};

/* Receives the data, on the fetching thread. If the sink fails, the fetch ends with its error,
 * unless the file turns out to have changed meanwhile. */
struct source_sink {
    /* There is something new. A second call means that the source starts over. Any result may
     * follow: what was delivered counts only with FETCH_DONE. */
    bool (*begin)(struct source_sink *sink, const struct source_plan *plan, struct error *err);
    /* Whether the sink needs no bytes of this file, which is then only opened and closed. It may be
     * NULL, and may be asked at any time after `begin`. */
    bool (*already_has)(struct source_sink *sink, const struct source_file *file);
    bool (*open_file)(struct source_sink *sink, const struct source_file *file, struct error *err);
    /* Optional, after `open_file`: offers the file itself. True if the sink then needs no bytes. */
    bool (*takes_in_place)(struct source_sink *sink, int fd, uint64_t size);
    /* As stored, so perhaps compressed. */
    enum source_flow (*bytes)(struct source_sink *sink, struct text bytes, struct error *err);
    /* In place of `bytes`. A NULL payload deletes the key. */
    bool (*message)(struct source_sink *sink, struct text key, const struct text *payload,
                    struct message_outcome *outcome, struct error *err);
    enum source_flow (*close_file)(struct source_sink *sink, struct error *err);
};

enum fetch_result {
    FETCH_FAILED,
    FETCH_UNCHANGED, /* the source is still at `known_cursor` */
    FETCH_WAITING,   /* newer data is unfinished or unsettled, and nothing else is new */
    FETCH_DONE,      /* every file was delivered whole and none changed meanwhile */
};

enum { WAITING_SIZE = 256 };

struct fetch {
    struct source_sink *sink;
    const atomic_bool *cancelled; /* noticed within a second: ERROR_CANCELLED */
    const char *known_cursor;     /* or NULL */
    const char *former_cursor;    /* the last version's, even if all is read again; or NULL */
    bool replacing;               /* a version is serving */
    bool urgent;                  /* a caller is waiting, so sleep through a short `settle` */

    /* Results; zeros on entry. */
    char *cursor; /* one line of UTF-8 for the caller to free; set too when the sink refused */
    int64_t modified_at;         /* of the newest file, or 0 */
    char waiting[WAITING_SIZE];  /* why newer data was passed over, with any result; or empty */
    char selected[WAITING_SIZE]; /* the newest file or folder that `select` chose; or empty */
    int64_t look_again_ms;       /* when unsettled data will be ready, or 0 */
    /* Set with FETCH_DONE or FETCH_UNCHANGED for as long as the source holds bad data that had to
     * be left out. The version serves, and this stands as the table's error. */
    struct error flaw;
};

struct source;

/* Once each: before any thread starts, and after the last source has closed. */
bool sources_start(struct error *err);
void sources_stop(void);

bool source_check(const struct source_options *options, struct error *err);
struct source *source_open(const struct source_options *options, struct error *err);
enum fetch_result source_fetch(struct source *source, struct fetch *fetch, struct error *err);
void source_close(struct source *source);

/*
 * Appends the source's identity: a text that is the same for every spelling of one location and for
 * all its credentials, and differs for any other location. Snapshots, pins and guards are tied to
 * its digest, so a scheme's spelling must never change. It holds no secret and touches no network.
 * The options have passed source_check.
 */
bool source_identify(const struct source_options *options, struct buffer *identity,
                     struct error *err);

/* Extends `digest` by what stood for the source in state format 1. */
bool source_digest_format_1(const struct source_options *source, struct digest *digest,
                            struct error *err);

/* The URL without password or query, for statuses and logs. To be freed; NULL without memory. */
char *source_describe(const struct source_options *options);
