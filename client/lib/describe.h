/* What a version's columns are. */
#pragma once

#include "client/lookup.h"
#include "proto/image/image.h"

/* All zeros to begin with. */
struct description {
    struct lookup_shape shape;
    struct image outline; /* has only its columns, which is enough to find one by name */
    struct buffer spellings, texts, names, types;
};

enum lookup_status description_fetch(struct lookup_client *client, const struct lookup_query *query,
                                     bool with_types, struct description *description);
void description_free(struct description *description);
