/* Prints where S3, STS and instance metadata would be asked, a line each. It asks none of them. */
#include <stdio.h>

#include "daemon/source/aws/config.h"

int main(void)
{
    struct aws_config config = {0};
    struct error err;
    if (!aws_config_load(&config, &(struct source_options){0}, &err)) {
        puts(err.message);
        aws_config_free(&config);
        return 1;
    }
    struct buffer own = {0};
    buffer_append_string(&own, "https://");
    aws_config_append_s3_host(&config, config.region, &own);
    printf("%s\n%s\n%s\n", config.s3_endpoint ?: buffer_string(&own), config.sts_endpoint,
           config.metadata_endpoint ?: "");
    buffer_free(&own);
    aws_config_free(&config);
    return 0;
}
