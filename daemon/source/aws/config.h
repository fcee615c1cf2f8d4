/* Where AWS's services are for one table, and how to reach them. Loading it touches no network. */
#pragma once

#include "daemon/source/aws/profile.h"
#include "daemon/source/web/transfer.h"

enum { AWS_WORD_SIZE = 64 };

/* From the table's settings, else the AWS variables, else the profile. All zeros to begin with. */
struct aws_config {
    char region[AWS_WORD_SIZE];
    bool fips;
    bool dual_stack;
    char *s3_endpoint; /* NULL: AWS's own, by region */
    /* The same for all the endpoints that have the same buckets: a partition of AWS, such as "aws"
     * or "aws-cn", or another server's URL. */
    struct buffer s3_identity;
    bool s3_is_aws;
    char *sts_endpoint;
    const char *metadata_endpoint; /* NULL: its mode is neither IPv4 nor IPv6 */
    struct web_route route;
    struct aws_profile profile;   /* holds some of the texts above */
    const atomic_bool *cancelled; /* set by the caller, for the requests that get keys */
};

/* The caller frees it, also after a failure. */
bool aws_config_load(struct aws_config *config, const struct source_options *options,
                     struct error *err);
void aws_config_free(struct aws_config *config);

/* The host of AWS's own S3 in a region. */
void aws_config_append_s3_host(const struct aws_config *config, const char *region,
                               struct buffer *out);

/* Whether the text is short and plain enough to go into a host name or a message. */
bool aws_is_word(const char *region);
bool aws_endpoint_check(const char *endpoint, struct error *err);
