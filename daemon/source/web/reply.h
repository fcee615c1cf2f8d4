/* What the head of a reply says about its body. */
#pragma once

#include "daemon/source/web/transfer.h"

enum { ETAG_SIZE = 256 };

/* What tells one version of a body from another. */
struct validators {
    char etag[ETAG_SIZE]; /* or empty */
    int64_t modified_at;  /* or 0 */
    uint64_t size;        /* as announced, or 0 */
};

struct validators reply_validators(const struct transfer *transfer);

/* How long ago the body was modified, by the server's clock. */
int64_t reply_age_ms(const struct transfer *transfer, const struct validators *found);

/* Whether the ETag is made from the date, as nginx and Apache do for a file on their disk. */
bool validators_are_of_file(const struct validators *validators);

/* Whether the body cannot change and keep these validators. */
bool reply_can_be_trusted(const struct transfer *transfer, const struct validators *found);

/* What Retry-After asks for, or 0. */
int64_t reply_pause_ms(const struct transfer *transfer);

/* Whether it links to other pages. `next` is left with the link to the next one, or empty. */
bool reply_is_page(const struct transfer *transfer, struct buffer *next);

/* Whether Content-Range shows that the body is only a part, as with APIs that cap their rows. */
bool reply_is_partial(const struct transfer *transfer);

/* Fails for a Content-Encoding that neither a download nor the sink can undo. */
bool reply_check_encoding(const struct transfer *transfer, bool *is_deflated, struct error *err);
