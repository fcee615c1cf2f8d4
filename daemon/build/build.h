/*
 * The one way from a source to an image: settings, a source and perhaps a base go in, and an image
 * comes out. It knows nothing of the catalog or of a table's history, so polls and `inspect` both
 * use it. A build blocks the thread that calls it.
 */
#pragma once

#include "daemon/runtime/slots.h"
#include "daemon/settings/settings.h"
#include "daemon/source/source.h"

/* The build writes it, and any thread may read it. */
struct build_progress {
    _Atomic int64_t began_at; /* monotonic_ms(), once the source has something new */
    atomic_uint_fast64_t files_done;
    atomic_uint_fast64_t files;
    atomic_uint_fast64_t bytes_done;
    atomic_uint_fast64_t bytes;
    atomic_uint_fast64_t lines;
};

/* For a caller that wants to see how the files of a rows table read. */
struct build_observer {
    struct row_sink *sink; /* if set, it takes the rows, and no image is built */
    /* Called at the end. */
    void (*see_reader)(struct build_observer *observer, const struct reader *reader);
};

/* The table's last version, on which a build may lay only what has changed. */
struct build_base {
    /* Called once the source has something new. The stack lasts until the build has ended. */
    const struct layer_stack *(*open)(struct build_base *base, struct error *err);
    bool is_at_cursor;    /* `fetch.known_cursor` is its own, so a stream may add to it */
    struct digest stamps; /* of its files, if it was read under the same settings; else zeros */
    struct skipped skipped;
};

/* All of it outlives the build. Only the first three members are required. */
struct build_request {
    const struct table_settings *settings;
    struct source *source;
    struct build_progress *progress;
    struct fetch fetch;  /* its inputs, but for the sink */
    struct lease *lease; /* the claim to a build slot, which the caller ends */
    unsigned cores;
    struct build_observer *observer;

    struct build_base *base; /* or NULL */

    /* For a kind of table that keeps files between its builds. */
    const char *folder; /* the table's own, or NULL because of `folder_fault` */
    const struct error *folder_fault;
    bool has_versions; /* earlier builds have used the folder, so it should hold their files */
    bool clean;        /* forget those files */
};

struct built {
    struct fetch fetch;
    bool refused;     /* it failed for what the source holds, and not for how it was reached */
    bool lacked_base; /* it failed because a stream went on from a cursor that is not the base's */

    /* With FETCH_DONE. */
    char id[VERSION_ID_SIZE];
    struct layer_stack stack;
    struct buffer files;  /* their names, each ending in NUL */
    struct digest stamps; /* of their names and stamps */
    struct skipped skipped;
    uint64_t microseconds;
};

/* Whatever the result, `built` is then to be freed. */
enum fetch_result build_run(struct build_request *request, struct built *built, struct error *err);
void built_free(struct built *built);

/* Whether builds keep copies of the source's data in the table's folder, and their removal. */
bool build_has_caches(enum image_kind kind);
bool build_erase_caches(enum image_kind kind, const char *folder, struct error *err);
