/* A source that is one remote file, polled with conditional requests: an S3 object or a URL. */
#pragma once

#include "daemon/source/fetch.h"
#include "daemon/source/web/download.h"

struct remote_object {
    struct source *source;
    struct remote *remote;
    const void *subject;
    const char *name; /* of the file, for the sink */
    bool is_paged;    /* a guess; a fetch that finds it wrong corrects it and fails */
};

enum fetch_result object_fetch(struct remote_object *object, struct fetch *fetch,
                               struct error *err);
