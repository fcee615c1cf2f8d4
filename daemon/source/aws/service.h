/* What requests to all of AWS's services have in common. */
#pragma once

#include "daemon/source/aws/config.h"
#include "daemon/source/aws/keys.h"
#include "daemon/source/web/download.h"

struct aws_call {
    const char *service;
    const char *region;
    const char *endpoint;
    const char *path;            /* encoded; it follows the endpoint's own */
    const char *query;           /* from sigv4_append_query, or empty */
    const char *method;          /* NULL: GET */
    struct text body;            /* borrowed; all zeros for none */
    const struct aws_keys *keys; /* NULL: unsigned */
    bool requester_pays;
    int64_t clock_offset_ms;
};

void aws_call_write(const struct aws_call *call, struct web_request *request);

/* An error reply. `summary` is fit for a message: "HTTP 403 AccessDenied: ...". */
struct aws_refusal {
    char code[AWS_WORD_SIZE];
    char summary[512];
};

/* `keys` are what the request held, and what the summary must not. */
struct aws_refusal aws_refusal_of(const struct download *download, const struct aws_keys *keys);
