/* AWS Signature Version 4. */
#pragma once

#include "daemon/source/options.h"

enum { SHA256_HEX_SIZE = 65, SIGV4_TIME_SIZE = 17 };

struct sigv4_request {
    const char *method;
    const char *path;         /* encoded, exactly as sent */
    const char *query;        /* encoded and sorted, exactly as sent; or empty */
    struct pair_list headers; /* lower-case names, each once, sorted */
    const char *payload_hash;
    const char *time;
    const char *region;
    const char *service;
    const char *key_id;
    const char *secret;
};

/* Appends the value of the Authorization header. */
void sigv4_append_authorization(struct buffer *out, const struct sigv4_request *request);

/* Appends the parameters as a query fit for signing. It sorts them, and skips a NULL value. */
void sigv4_append_query(struct buffer *out, struct string_pair *parameters, size_t count);

/* NULL without memory. */
const char *sigv4_hash(char out[SHA256_HEX_SIZE], struct text payload);

/* 20150830T123600Z */
const char *sigv4_time(char out[SIGV4_TIME_SIZE], int64_t moment);
