/* Which files have been written to and not closed since, as inotify reports it. That works whoever
 * the writer is, but only for what happened after a watch began. For any thread. */
#pragma once

#include "proto/buffer.h"

/* The watches that one source keeps alive. All zeros is none. */
struct watches {
    struct buffer descriptors;
};

enum write_event {
    WRITE_NONE,
    WRITE_CREATED, /* by a writer or as a link */
    WRITE_MODIFIED,
};

struct watch_report {
    int64_t since;             /* no event has been missed from this time on */
    enum write_event unclosed; /* what happened to the file after its last close */
};

/*
 * Watches a folder and reports on the file `name` in it; with an empty name, on `path` itself.
 * False if the path cannot be watched.
 */
bool watches_add(struct watches *watches, const char *path, const char *name,
                 struct watch_report *report);
void watches_free(struct watches *watches);
