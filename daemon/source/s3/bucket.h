/* Requests to one S3 bucket, and what its refusals mean. For one thread at a time. */
#pragma once

#include "daemon/source/aws/service.h"
#include "daemon/source/files/file_source.h"

enum { BUCKET_NAME_SIZE = 256 };

struct s3_bucket {
    struct file_source files;
    struct remote remote;
    const struct source_options *options;
    char name[BUCKET_NAME_SIZE];
    const char *key;            /* or prefix: the rest of the URL */
    struct digest identity;     /* zeros until it is known */
    char region[AWS_WORD_SIZE]; /* the configured one, until the bucket names its own */
    bool region_is_learned;
    bool accepts_gzip;
    struct retry_after pause;
    int64_t clock_offset_ms;

    /* During a fetch. */
    struct aws_config config;
    struct aws_keys keys; /* of the latest request */
};

/* What a download asks a bucket for. */
struct bucket_subject {
    const char *name;  /* an object's, after `key`; NULL for a listing */
    const char *query; /* or NULL */

    /* For a request that changes the bucket. */
    const char *method;
    struct text body;
    struct string_pair condition; /* a header, or zeros */
};

/* Reads the URL into a zeroed bucket. It does no I/O and allocates nothing. */
bool bucket_init(struct s3_bucket *bucket, const struct source_options *options, struct error *err);
/* See source_identify. */
bool bucket_identify(struct s3_bucket *bucket, struct buffer *identity, struct error *err);
/* Before each fetch. */
bool bucket_begin(struct s3_bucket *bucket, const struct fetch *fetch, struct error *err);
/* After bucket_identify or bucket_begin, even if it failed. */
void bucket_end(struct s3_bucket *bucket);

/* Adds every object under the prefix. Its stamp ends in its ETag. */
bool bucket_list(struct file_source *files, const struct fetch *fetch, struct listing *listing,
                 struct error *err);
/* Runs one request to its end. The caller frees the download, whose `reply` has the answer. */
bool bucket_ask(struct s3_bucket *bucket, const struct bucket_subject *subject,
                struct download *download, struct error *err);

/* Whether anything lies under "key/"; false too if that cannot be found out. */
bool bucket_key_is_prefix(struct s3_bucket *bucket);

/* Delivers listed objects in order. */
bool bucket_read(struct file_source *files, const struct source_plan *plan,
                 struct delivery *delivery, struct error *err);

/* Without the quotes, on which listings and replies do not always agree. */
struct text etag_core(const char *etag);
