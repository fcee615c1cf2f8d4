/* Prints where S3, STS and instance metadata would be asked, a line each. It asks none of them. */
#include <stdio.h>

#include "daemon/source/aws/site.h"

int main(void)
{
    struct aws_site site = {0};
    struct error err;
    if (!aws_site_find(&site, &(struct source_options){0}, &err)) {
        puts(err.message);
        return 1;
    }
    struct buffer own = {0};
    buffer_append_string(&own, "https://");
    aws_site_append_s3_host(&site, site.region, &own);
    printf("%s\n%s\n%s\n", site.s3_endpoint ?: buffer_string(&own), site.sts_endpoint,
           site.metadata_endpoint ?: "");
    buffer_free(&own);
    aws_site_free(&site);
    return 0;
}
