/* The keys whose last message is malformed. They are missing from the table, which reports that. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "proto/error.h"

/* All zeros has none. */
struct bad_keys {
    json_t *faults; /* by key digest, what is wrong with the message; oldest first; or NULL */
    /* Keys that there was no room for. Nothing tells when they are written again. */
    json_int_t forgotten;
};

/* False without memory. */
bool bad_keys_add(struct bad_keys *keys, struct text key, const char *fault);
void bad_keys_remove(struct bad_keys *keys, struct text key);
void bad_keys_clear(struct bad_keys *keys);

/* Forgets all but the newest `count`. */
void bad_keys_trim(struct bad_keys *keys, size_t count);

bool bad_keys_are_all_forgotten(const struct bad_keys *keys);

/* Sets `flaw` if there are more than `allowed`. */
void bad_keys_describe(const struct bad_keys *keys, uint64_t allowed, struct error *flaw);
