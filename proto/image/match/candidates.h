/*
 * The keys that may answer for a domain, a text or a network, from the longest down. They are tried
 * in the index of the keys, so layers and tombstones need no care.
 *
 * A layer has a bit for each length that one of its keys has, which spares most tries: in bytes, or
 * for a network in bits of 128. No domain is empty, so there the first bit tells of wildcards.
 * Before those, it has a bit for each byte that ends a prefix, since paths mostly end in a slash.
 */
#pragma once

#include "proto/image/match/ip.h"
#include "proto/image/rows/layout.h"

#define LENGTHS_SECTION "key lengths"
enum { FIRST_LENGTH_BIT = 256, WILDCARD_LENGTH = 0 };

struct candidate_walk {
    char *text; /* the caller's copy of the question; for a network, room for IP_TEXT_SIZE */
    size_t size;
    size_t next; /* one more than the longest length that is left */
    bool is_star_due;
    ip_address address;
};

/* Appends the question in the form of the keys, and starts the walk but for its `text`. False if it
 * cannot be read. */
bool candidates_start(struct candidate_walk *walk, const struct key_style *style, struct text asked,
                      struct buffer *out);

/* The next key, which lasts until the one after. False after the last. */
bool candidates_next(struct candidate_walk *walk, const struct row_image *image, struct text *key);
