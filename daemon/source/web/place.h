/* One spelling for all the http(s) URLs that lead to the same data. */
#pragma once

#include "proto/buffer.h"

/* Which credentials in a query are left out. */
enum place_omits {
    OMIT_NOTHING,
    /* Those of a presigned URL, whose path and other parameters name the file by themselves. */
    OMIT_SIGNATURES,
    /* Also tokens and API keys, which to some servers name the file as well. */
    OMIT_CREDENTIALS,
};

/*
 * Appends the URL with its scheme and host in lower case, and without login, default port and
 * fragment. What is left of the query is given as a digest, as it may hold a secret of unknown
 * name. Stored digests depend on this spelling, so it must not change. A URL that does not parse
 * fails the buffer.
 */
void place_append(struct buffer *out, const char *url, enum place_omits omits);
