/* Settings, variables and the profile take precedence in the same order as in AWS's SDKs. */
#include "daemon/source/aws/config.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "daemon/source/canonical.h"

/* AWS's partitions, each of which has buckets of its own. The last one has all other regions. */
static const struct aws_partition {
    const char *name;
    const char *region_start;
    const char *domain;
    const char *dual_stack_domain;
} partitions[] = {
    {"aws-cn", "cn-", "amazonaws.com.cn", "api.amazonwebservices.com.cn"},
    {"aws-eusc", "eusc-", "amazonaws.eu", "api.amazonwebservices.eu"},
    {"aws-iso", "us-iso-", "c2s.ic.gov", "api.aws.ic.gov"},
    {"aws-iso-b", "us-isob-", "sc2s.sgov.gov", "api.aws.scloud"},
    {"aws-iso-e", "eu-isoe-", "cloud.adc-e.uk", "api.cloud-aws.adc-e.uk"},
    {"aws-iso-f", "us-isof-", "csp.hci.ic.gov", "api.aws.hci.ic.gov"},
    {"aws-us-gov", "us-gov-", "amazonaws.com", "api.aws"},
    {"aws", "", "amazonaws.com", "api.aws"},
};

static const struct aws_partition *partition_of(const char *region)
{
    const struct aws_partition *partition = partitions;
    while (!text_starts_with(text_of(region), partition->region_start))
        partition++;
    return partition;
}

/* Not every host in AWS's domains is S3: a load balancer there may front somebody's MinIO. */
static const struct aws_partition *partition_at(const char *url)
{
    for (size_t i = 0; i < COUNT_OF(partitions); i++) {
        char pattern[256];
        (void)snprintf(pattern, sizeof(pattern),
                       "http?(s)://?(bucket.vpce-+([!./]).)s3?(-fips|-accelerate|-external-1)"
                       "?(.dualstack)?([.-]+([a-z])+(-+([a-z]))-+([0-9]))?(.vpce).%s/",
                       partitions[i].domain);
        if (strstr(url, partitions[i].domain) && strstr(url, partitions[i].region_start) &&
            fnmatch(pattern, url, FNM_EXTMATCH) == 0)
            return &partitions[i];
    }
    return NULL;
}

bool aws_is_word(const char *text)
{
    size_t size = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_");
    return size > 0 && size < AWS_WORD_SIZE && !text[size];
}

bool aws_endpoint_check(const char *endpoint, struct error *err)
{
    CURLU *url = curl_url();
    CURLUcode code = url ? curl_url_set(url, CURLUPART_URL, endpoint, 0) : CURLUE_OUT_OF_MEMORY;
    curl_url_cleanup(url);
    if (code == CURLUE_OUT_OF_MEMORY)
        return error_no_memory(err);
    if (code == CURLUE_OK && !strpbrk(endpoint, "@?#") &&
        (fnmatch("http://[!/]*", endpoint, FNM_CASEFOLD) == 0 ||
         fnmatch("https://[!/]*", endpoint, FNM_CASEFOLD) == 0))
        return true;
    return error_set(err, ERROR_BAD_CONFIG,
                     "an AWS `endpoint` reads https://HOST or http://HOST:PORT, without a user or "
                     "a query");
}

void aws_config_append_s3_host(const struct aws_config *config, const char *region,
                               struct buffer *out)
{
    buffer_printf(out, "s3%s%s.%s.%s", config->fips ? "-fips" : "",
                  config->dual_stack ? ".dualstack" : "", region, partition_of(region)->domain);
}

static const char *configured(const char *variable, const struct aws_profile *profile,
                              const char *setting)
{
    return aws_variable(variable) ?: profile_get(profile, setting);
}

static bool is_true(const char *value)
{
    return value && strcasecmp(value, "true") == 0;
}

static const char *configured_endpoint(const char *variable, const struct aws_profile *profile,
                                       const char *setting)
{
    if (is_true(configured("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", profile,
                           "ignore_configured_endpoint_urls")))
        return NULL;
    return aws_variable(variable)
               ?: configured("AWS_ENDPOINT_URL", profile, setting)
                      ?: profile_get(profile, "endpoint_url");
}

static bool keep_endpoint(char **kept, const char *endpoint, struct error *err)
{
    if (!aws_endpoint_check(endpoint, err))
        return false;
    size_t size = strlen(endpoint);
    while (endpoint[size - 1] == '/')
        size--;
    return (*kept = strndup(endpoint, size)) || error_no_memory(err);
}

static bool find_region(struct aws_config *config, const struct s3_options *options,
                        const struct aws_profile *profile, struct error *err)
{
    const char *region = options->region ?: aws_variable("AWS_REGION");
    region = region ?: configured("AWS_DEFAULT_REGION", profile, "region");
    if (region && !aws_is_word(region))
        return error_set(err, ERROR_BAD_CONFIG, "%s is no AWS region; they read like eu-west-1",
                         QUOTED(text_of(region)));
    if (!region)
        config->route.advice = "no region is set, so us-east-1 was asked first, and a VPC endpoint "
                               "reaches only its own region: set `region` or AWS_REGION";
    (void)snprintf(config->region, AWS_WORD_SIZE, "%s", region ?: "us-east-1");
    return true;
}

static bool find_s3(struct aws_config *config, const struct s3_options *options,
                    const struct aws_profile *profile, struct error *err)
{
    const char *endpoint =
        options->endpoint
            ?: configured_endpoint("AWS_ENDPOINT_URL_S3", profile, "services.s3.endpoint_url");
    const struct aws_partition *partition = partition_of(config->region);
    if (endpoint) {
        if (!keep_endpoint(&config->s3_endpoint, endpoint, err))
            return false;
        config->route.advice = NULL;
        canonical_append_url(&config->s3_identity, config->s3_endpoint, CANONICAL_ANONYMOUS);
        if (!buffer_string(&config->s3_identity))
            return error_no_memory(err);
        partition = partition_at(config->s3_identity.data);
    }
    config->s3_is_aws = partition != NULL;
    if (partition) {
        buffer_clear(&config->s3_identity);
        buffer_append_string(&config->s3_identity, partition->name);
    }
    return buffer_string(&config->s3_identity) || error_no_memory(err);
}

static bool find_sts(struct aws_config *config, const struct aws_profile *profile, bool dual_stack,
                     struct error *err)
{
    const struct aws_partition *partition = partition_of(config->region);
    /* GovCloud's usual STS endpoints are its FIPS ones. */
    bool fips = config->fips && (dual_stack || strcmp(partition->name, "aws-us-gov") != 0);
    char regional[AWS_WORD_SIZE + 64];
    (void)snprintf(regional, sizeof(regional), "https://sts%s.%s.%s", fips ? "-fips" : "",
                   config->region, dual_stack ? partition->dual_stack_domain : partition->domain);
    const char *named =
        configured_endpoint("AWS_ENDPOINT_URL_STS", profile, "services.sts.endpoint_url");
    /* A store that is not AWS's has its own STS, and its keys mean nothing to AWS. Access points
     * and Outposts have buckets of their own, but AWS's STS. */
    bool has_own = !config->s3_is_aws &&
                   fnmatch("*.s3-*.amazonaws.*", config->s3_identity.data, 0) != 0 &&
                   fnmatch("*/s3*.amazonaws.*", config->s3_identity.data, 0) != 0;
    return keep_endpoint(&config->sts_endpoint,
                         named
                             ?: has_own ? config->s3_endpoint
                                        : regional,
                         err);
}

static const char *metadata_endpoint(const struct aws_profile *profile)
{
    const char *named =
        configured("AWS_EC2_METADATA_SERVICE_ENDPOINT", profile, "ec2_metadata_service_endpoint");
    const char *mode = configured("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE", profile,
                                  "ec2_metadata_service_endpoint_mode");
    if (named)
        return named;
    if (!mode || strcasecmp(mode, "IPv4") == 0)
        return "http://169.254.169.254";
    return strcasecmp(mode, "IPv6") == 0 ? "http://[fd00:ec2::254]" : NULL;
}

bool aws_config_load(struct aws_config *config, const struct source_options *options,
                     struct error *err)
{
    const struct aws_profile *profile = &config->profile;
    if (!profile_load(&config->profile, options->s3.profile, err))
        return false;
    bool dual_stack =
        is_true(configured("AWS_USE_DUALSTACK_ENDPOINT", profile, "use_dualstack_endpoint"));
    const char *for_s3 = profile_get(profile, "s3.use_dualstack_endpoint");
    config->dual_stack = for_s3 ? is_true(for_s3) : dual_stack;
    config->fips = is_true(configured("AWS_USE_FIPS_ENDPOINT", profile, "use_fips_endpoint"));
    config->metadata_endpoint = metadata_endpoint(profile);
    config->route = web_route_of(options);
    config->route.ca_file = options->ca_file ?: configured("AWS_CA_BUNDLE", profile, "ca_bundle");
    return find_region(config, &options->s3, profile, err) &&
           find_s3(config, &options->s3, profile, err) &&
           find_sts(config, profile, dual_stack, err);
}

void aws_config_free(struct aws_config *config)
{
    free(config->s3_endpoint);
    buffer_free(&config->s3_identity);
    free(config->sts_endpoint);
    profile_free(&config->profile);
    *config = (struct aws_config){0};
}
