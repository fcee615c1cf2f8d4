/*
 * Finds out what a source holds by reading it several times, as the daemon would, and proposes the
 * settings that are missing. It blocks its thread, prints nothing and keeps nothing.
 */
#pragma once

#include <jansson.h>
#include <stdatomic.h>

#include "daemon/settings/settings.h"

struct inspection_request {
    const struct settings *settings; /* for `limits`, `s3`, `allow_sources` and relative paths */
    json_t *definition;              /* a table's settings, however incomplete; left as it is */
    bool confined;                   /* as a table that is defined over HTTP */
    const atomic_bool *cancelled;    /* may be NULL */
};

/*
 * The findings, which docs/tables.md describes. What is wrong with the source or its data is among
 * them. NULL is for settings that cannot be read (ERROR_BAD_CONFIG) or are not allowed
 * (ERROR_FORBIDDEN), and for a cancellation or a lack of memory.
 */
json_t *inspection_run(const struct inspection_request *request, struct error *err);
