/* A record's key as the cells of the key columns. */
#pragma once

#include "daemon/reader/reader.h"
#include "proto/json_scan.h"

struct record_key {
    struct cell *cells; /* one for each key column; the caller sets each `column` once */
    size_t count;
    struct text whole; /* as a lookup spells it; NULL in `data` if there is no key */

    struct scanned *parts;
    struct buffer joined;
    struct buffer name;
};

/* `key` starts as zeros, and is freed whatever the outcome. */
bool record_key_init(struct record_key *key, const struct read_options *options, struct error *err);

/* `content` is the key without its envelope. */
bool record_key_read(struct record_key *key, const struct read_options *options,
                     struct scanned content, struct error *err);

void record_key_free(struct record_key *key);
