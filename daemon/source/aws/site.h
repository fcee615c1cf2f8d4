/* Where AWS's services are for one table. Finding out touches no network. */
#pragma once

#include "daemon/source/web/transfer.h"
#include "proto/buffer.h"

enum { REGION_SIZE = 64 };

/* From the table's settings, else the AWS variables, else the profile. All zeros to begin with. */
struct aws_site {
    char region[REGION_SIZE];
    bool fips;
    bool dual_stack;
    char *s3_endpoint; /* NULL: AWS's own, by region */
    /* The same for all the endpoints that have the same buckets: a partition of AWS, such as "aws"
     * or "aws-cn", or another server's URL. */
    char *s3_place;
    bool s3_is_aws;
    char *sts_endpoint;
    char *metadata_endpoint; /* NULL: its mode is neither IPv4 nor IPv6 */
    char *ca_file;           /* or NULL */
    struct web_route route;
};

bool aws_site_find(struct aws_site *site, const struct source_options *options, struct error *err);
void aws_site_free(struct aws_site *site);

/* The host of AWS's own S3 in a region. */
void aws_site_append_s3_host(const struct aws_site *site, const char *region, struct buffer *out);

/* It becomes part of a host name. */
bool aws_region_is_valid(const char *region);
bool aws_endpoint_check(const char *endpoint, struct error *err);
