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

/* All of it outlives the build. Only the first three members are required. */
struct build_request {
    const struct table_settings *settings;
    struct source *source;
    struct build_progress *progress;
    struct fetch fetch;  /* its inputs, but for the sink */
    struct lease *lease; /* the claim to a build slot, which the caller ends */
    unsigned cores;
    struct build_observer *observer;

    /* Gives the image at `fetch.known_cursor`, if the source sends only the changes to it. */
    const struct layer_stack *(*open_base)(struct build_request *request, struct error *err);

    /* For a kind of table that keeps files between its builds. */
    const char *folder; /* the table's own, or NULL because of `folder_fault` */
    const struct error *folder_fault;
    bool has_versions; /* earlier builds have used the folder, so it should hold their files */
    bool clean;        /* forget those files */
};

struct built {
    struct fetch fetch;
    bool refused; /* it failed for what the source holds, and not for how it was reached */

    /* With FETCH_DONE. */
    char id[VERSION_ID_SIZE];
    struct layer_stack stack;
    struct buffer files; /* their names, each ending in NUL */
    struct skipped skipped;
    uint64_t microseconds;
};

/* Whatever the result, `built` is then to be freed. */
enum fetch_result build_run(struct build_request *request, struct built *built, struct error *err);
void built_free(struct built *built);

/* Whether builds keep copies of the source's data in the table's folder, and their removal. */
bool build_has_caches(enum image_kind kind);
bool build_erase_caches(enum image_kind kind, const char *folder, struct error *err);
