/* Polls a source that is a set of files: a local file or folder, or an S3 prefix. */
#pragma once

#include "daemon/source/fetch.h"
#include "daemon/source/files/listing.h"

struct file_source;

enum writer_state { WRITER_NONE, WRITER_UNKNOWN, WRITER_OPEN };

/* The files of a plan that may still be being written. */
struct file_writers {
    const struct source_file *open;    /* one that is open for writing, or NULL */
    const struct source_file *unknown; /* the newest that may be, or NULL */
};

struct file_source_ops {
    /* A failure never means that the files are gone. */
    bool (*list)(struct file_source *files, const struct fetch *fetch, struct listing *listing,
                 struct error *err);
    /* Delivers the files in order. ERROR_SOURCE_CHANGED for one that is no longer as listed. */
    bool (*read)(struct file_source *files, const struct source_plan *plan,
                 struct delivery *delivery, struct error *err);
    /* The defaults of `settle`, with and without _SUCCESS. */
    int64_t marked_settle_ms;
    int64_t unmarked_settle_ms;
    /* NULL if a file appears only once it is whole. `at_rest` says that no write is expected just
     * now, which allows a test that could briefly block a writer. */
    struct file_writers (*find_writers)(struct file_source *files, const struct source_plan *plan,
                                        bool at_rest);
};

/* The first member of the scheme's own struct. */
struct file_source {
    struct source source;
    const struct file_source_ops *ops;
    struct digest seemed_changed; /* the cursor of the last read that a change broke off */
    bool has_checked_writers;
    bool awaits_close;          /* the last attempt found a file open for writing */
    struct listing *only_lists; /* if set, a fetch fills this listing and does nothing else */
};

enum fetch_result file_source_fetch(struct source *source, const struct file_source_ops *ops,
                                    struct fetch *fetch, struct error *err);

/* Lists the files, and finishes the listing. */
bool file_source_list(struct file_source *self, const struct fetch *fetch, struct listing *listing,
                      struct error *err);

/* The same for another folder at the same place, whose URL ends in a slash. */
bool file_source_list_other(const struct file_source *self, const char *url,
                            const struct fetch *fetch, struct listing *listing, struct error *err);

/* Reads listed files into another sink than the fetch's. Its `begin` is not called. */
bool file_source_read(struct file_source *self, const struct fetch *fetch,
                      const struct source_plan *plan, struct source_sink *sink, struct error *err);

/* Sets ERROR_SOURCE_CHANGED and is false. */
bool file_source_changed(const char *name, struct error *err);
