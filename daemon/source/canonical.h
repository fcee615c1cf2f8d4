/* One spelling for all the URLs and server lists that lead to the same data. */
#pragma once

#include "proto/buffer.h"

/* What becomes of a URL's port and query. */
enum canonical_form {
    /* For comparing with a prefix: the port is always given, and the query stays as it is. */
    CANONICAL_IN_FULL,
    /* The others leave out a default port, and give the query as a digest, since it may hold a
     * secret of unknown name. */
    CANONICAL_WHOLE_QUERY,
    /* Without the signature of a presigned URL, whose other parts name the file by themselves. */
    CANONICAL_UNSIGNED,
    /* Also without tokens and API keys, although some servers choose the file by them. */
    CANONICAL_ANONYMOUS,
};

/*
 * Appends an http(s) URL with its scheme and host in lower case, and without login and fragment.
 * Stored digests depend on this spelling, so it must not change. A URL that does not parse fails
 * the buffer.
 */
void canonical_append_url(struct buffer *out, const char *url, enum canonical_form form);

/* Adds a server to a list that starts as an empty buffer. `host` may be a socket's folder. */
void canonical_add_server(struct buffer *servers, struct text host, unsigned long port);

/* Appends each server once, in sorted order, and frees the list. */
void canonical_append_servers(struct buffer *servers, struct buffer *identity);
