/* An AWS access key with its secret, and for a temporary one its token and expiry. */
#pragma once

#include "proto/buffer.h"

/* All zeros is none. */
struct aws_keys {
    char *id;
    char *secret;
    char *token;        /* or NULL */
    int64_t expires_at; /* or 0 */
};

/* Copies the texts, which are checked to be fit for a header. `token` and `expiry` may be NULL. */
bool keys_set(struct aws_keys *keys, const char *id, const char *secret, const char *token,
              const char *expiry, struct error *err);

/* As a credential_process, the container endpoint and the metadata service write them. */
bool keys_from_json(struct aws_keys *keys, struct text json, struct error *err);

/* Whether the text gives away the secret or the token. */
bool keys_appear_in(const struct aws_keys *keys, const char *text);

void keys_free(struct aws_keys *keys);
