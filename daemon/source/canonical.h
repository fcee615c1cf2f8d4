/* One spelling for all the http(s) URLs that lead to the same data. */
#pragma once

#include "proto/buffer.h"

/* Which credentials in a query are left out. */
enum canonical_form {
    /* For comparing with a prefix: the port is always given, and the query stays as it is. */
    CANONICAL_IN_FULL,
    /* In the others, the default port is left out and the query is given as a digest. */
    CANONICAL_WHOLE_QUERY,
    /* Those of a presigned URL, whose path and other parameters name the file by themselves. */
    CANONICAL_UNSIGNED,
    /* Also tokens and API keys, which to some servers name the file as well. */
    CANONICAL_ANONYMOUS,
};

/*
 * Appends the URL with its scheme and host in lower case, and without login, default port and
 * fragment. What is left of the query is given as a digest, as it may hold a secret of unknown
 * name. Stored digests depend on this spelling, so it must not change. A URL that does not parse
 * fails the buffer.
 */
void canonical_append_url(struct buffer *out, const char *url, enum canonical_form form);

/* Adds a server to a list that starts as an empty buffer. `host` may be a socket's folder. */
void canonical_add_server(struct buffer *servers, struct text host, unsigned long port);

/* Appends each server once, in sorted order, and frees the list. */
void canonical_append_servers(struct buffer *servers, struct buffer *identity);
