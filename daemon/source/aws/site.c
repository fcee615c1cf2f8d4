/* The order in which settings, variables and the profile count is that of AWS's SDKs. */
#include "daemon/source/aws/site.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "daemon/source/aws/profile.h"
#include "daemon/source/web/place.h"

/* Each has buckets of its own. The last one has all other regions. */
static const struct partition {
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

static const struct partition *partition_of(const char *region)
{
    const struct partition *partition = partitions;
    while (!text_starts_with(text_of(region), partition->region_start))
        partition++;
    return partition;
}

/* Not every host in AWS's domains is S3: a load balancer there may front somebody's MinIO. */
static const struct partition *partition_at(const char *place)
{
    for (size_t i = 0; i < COUNT_OF(partitions); i++) {
        char pattern[256];
        (void)snprintf(pattern, sizeof(pattern),
                       "http?(s)://?(bucket.vpce-+([!./]).)s3?(-fips|-accelerate|-external-1)"
                       "?(.dualstack)?([.-]+([a-z])+(-+([a-z]))-+([0-9]))?(.vpce).%s/",
                       partitions[i].domain);
        if (strstr(place, partitions[i].domain) && strstr(place, partitions[i].region_start) &&
            fnmatch(pattern, place, FNM_EXTMATCH) == 0)
            return &partitions[i];
    }
    return NULL;
}

bool aws_region_is_valid(const char *region)
{
    size_t size =
        strspn(region, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_");
    return size > 0 && size < REGION_SIZE && !region[size];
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

void aws_site_append_s3_host(const struct aws_site *site, const char *region, struct buffer *out)
{
    buffer_printf(out, "s3%s%s.%s.%s", site->fips ? "-fips" : "",
                  site->dual_stack ? ".dualstack" : "", region, partition_of(region)->domain);
}

static const char *configured(const char *variable, const struct profile *profile,
                              const char *setting)
{
    return aws_variable(variable) ?: profile_get(profile, setting);
}

static bool is_true(const char *value)
{
    return value && strcasecmp(value, "true") == 0;
}

static const char *configured_endpoint(const char *variable, const struct profile *profile,
                                       const char *setting)
{
    if (is_true(configured("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", profile,
                           "ignore_configured_endpoint_urls")))
        return NULL;
    return aws_variable(variable)
               ?: configured("AWS_ENDPOINT_URL", profile, setting)
                      ?: profile_get(profile, "endpoint_url");
}

static bool keep(char **kept, const char *text, struct error *err)
{
    return !text || (*kept = strdup(text)) || error_no_memory(err);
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

static bool find_region(struct aws_site *site, const struct s3_options *options,
                        const struct profile *profile, struct error *err)
{
    const char *region = options->region ?: aws_variable("AWS_REGION");
    region = region ?: configured("AWS_DEFAULT_REGION", profile, "region");
    if (region && !aws_region_is_valid(region))
        return error_set(err, ERROR_BAD_CONFIG, "%s is no AWS region; they read like eu-west-1",
                         QUOTED(text_of(region)));
    if (!region)
        site->route.advice = "no region is set, so us-east-1 was asked first, and a VPC endpoint "
                             "reaches only its own region: set `region` or AWS_REGION";
    (void)snprintf(site->region, REGION_SIZE, "%s", region ?: "us-east-1");
    return true;
}

static bool find_s3(struct aws_site *site, const struct s3_options *options,
                    const struct profile *profile, struct error *err)
{
    const char *endpoint =
        options->endpoint
            ?: configured_endpoint("AWS_ENDPOINT_URL_S3", profile, "services.s3.endpoint_url");
    if (!endpoint) {
        site->s3_is_aws = true;
        return keep(&site->s3_place, partition_of(site->region)->name, err);
    }
    if (!keep_endpoint(&site->s3_endpoint, endpoint, err))
        return false;
    struct buffer place = {0};
    place_append(&place, site->s3_endpoint, OMIT_CREDENTIALS);
    bool ok = buffer_string(&place) || error_no_memory(err);
    const struct partition *partition = ok ? partition_at(place.data) : NULL;
    site->s3_is_aws = partition != NULL;
    ok = ok && keep(&site->s3_place, partition ? partition->name : place.data, err);
    buffer_free(&place);
    return ok;
}

static bool find_sts(struct aws_site *site, const struct profile *profile, bool dual_stack,
                     struct error *err)
{
    const struct partition *partition = partition_of(site->region);
    /* GovCloud's usual STS endpoints are its FIPS ones. */
    bool fips = site->fips && (dual_stack || strcmp(partition->name, "aws-us-gov") != 0);
    char regional[REGION_SIZE + 64];
    (void)snprintf(regional, sizeof(regional), "https://sts%s.%s.%s", fips ? "-fips" : "",
                   site->region, dual_stack ? partition->dual_stack_domain : partition->domain);
    const char *named =
        configured_endpoint("AWS_ENDPOINT_URL_STS", profile, "services.sts.endpoint_url");
    /* A store that is not AWS's has its own STS, and its keys mean nothing to AWS. Access points
     * and Outposts have buckets of their own, but AWS's STS. */
    bool has_own = !site->s3_is_aws && fnmatch("*.s3-*.amazonaws.*", site->s3_place, 0) != 0 &&
                   fnmatch("*/s3*.amazonaws.*", site->s3_place, 0) != 0;
    return keep_endpoint(&site->sts_endpoint, named ?: has_own ? site->s3_endpoint : regional, err);
}

static const char *metadata_endpoint(const struct profile *profile)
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

static bool fill_site(struct aws_site *site, const struct source_options *options,
                      const struct profile *profile, struct error *err)
{
    bool dual_stack =
        is_true(configured("AWS_USE_DUALSTACK_ENDPOINT", profile, "use_dualstack_endpoint"));
    const char *for_s3 = profile_get(profile, "s3.use_dualstack_endpoint");
    site->dual_stack = for_s3 ? is_true(for_s3) : dual_stack;
    site->fips = is_true(configured("AWS_USE_FIPS_ENDPOINT", profile, "use_fips_endpoint"));
    const char *ca_file = options->ca_file ?: configured("AWS_CA_BUNDLE", profile, "ca_bundle");
    site->route = web_route_of(options);
    bool ok = find_region(site, &options->s3, profile, err) &&
              find_s3(site, &options->s3, profile, err) &&
              find_sts(site, profile, dual_stack, err) &&
              keep(&site->metadata_endpoint, metadata_endpoint(profile), err) &&
              keep(&site->ca_file, ca_file, err);
    if (site->s3_endpoint)
        site->route.advice = NULL;
    site->route.ca_file = site->ca_file;
    return ok;
}

bool aws_site_find(struct aws_site *site, const struct source_options *options, struct error *err)
{
    struct profile profile = {0};
    bool ok =
        profile_load(&profile, options->s3.profile, err) && fill_site(site, options, &profile, err);
    profile_free(&profile);
    if (!ok)
        aws_site_free(site);
    return ok;
}

void aws_site_free(struct aws_site *site)
{
    free(site->s3_endpoint);
    free(site->s3_place);
    free(site->sts_endpoint);
    free(site->metadata_endpoint);
    free(site->ca_file);
    *site = (struct aws_site){0};
}
