/* A server's certificate and key, and whose client certificates it takes, ready for handshakes. */
#pragma once

#include <openssl/types.h>

#include "proto/error.h"

struct tls_options {
    const char *certificate_file;
    const char *key_file;
    const char *client_ca_file; /* or NULL: clients need no certificate */
};

/* Reads the files. Failures are ERROR_BAD_CONFIG. Release it with SSL_CTX_free. */
SSL_CTX *tls_context_create(const struct tls_options *options, struct error *err);

/* When its certificate expires, in seconds since 1970. */
int64_t tls_context_expiry(const SSL_CTX *context);
