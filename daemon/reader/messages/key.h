/* Turns a message's key into the cells of the key columns. */
#pragma once

#include "daemon/reader/reader.h"
#include "proto/json_scan.h"

struct message_key {
    struct cell *cells; /* one for each key column; the caller sets each `column` once */
    size_t count;
    struct text whole; /* as a lookup spells it; NULL in `data` if there is no key */

    struct scanned *parts;
    struct buffer joined;
    struct buffer name;
};

/* `key` starts as zeros, and is freed whatever the outcome. */
bool message_key_init(struct message_key *key, const struct read_options *options,
                      struct error *err);

/* `content` is the key without its envelope. */
bool message_key_read(struct message_key *key, const struct read_options *options,
                      struct scanned content, struct error *err);

void message_key_free(struct message_key *key);
