/* One fetch of a table's source, and the image that is built from what it delivers. */
#pragma once

#include "daemon/catalog/entry.h"

struct load_order {
    const struct table_settings *settings;
    struct source *source;
    const char *known_cursor;
    const char *former_cursor;
    const char *base; /* the id of the version at `known_cursor`, or NULL if that was refused */
    bool urgent;
    bool clean;
};

struct loaded {
    struct fetch fetch;
    bool refused;     /* it failed for what the source holds, and not for how it was reached */
    bool lacked_base; /* it failed because the source has only the changes since `known_cursor` */

    /* With FETCH_DONE. */
    struct version_image *image;
    struct buffer files;
    struct skipped skipped;
    uint64_t microseconds;

    struct lease lease; /* lasts until the version that this one replaces has been freed */
};

/* Whatever the result, `loaded` is then to be freed. */
enum fetch_result load_run(struct table *entry, const struct load_order *order,
                           struct loaded *loaded, struct error *err);

void loaded_free(struct loaded *loaded);
