#include "daemon/source/s3/bucket.h"

#include <stdio.h>
#include <stdlib.h>

#include "daemon/source/aws/credentials.h"
#include "daemon/source/aws/xml.h"
#include "proto/percent.h"
#include "proto/timestamp.h"

#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-"
#define NAME_CHARACTERS HOST_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ._"

enum { TOLERATED_SKEW_MS = 60000 };

/* A name with a dot would not fit AWS's certificate as part of the host. */
static void write_address(const struct s3_bucket *bucket, const struct bucket_subject *subject,
                          struct buffer *endpoint, struct buffer *path)
{
    const struct aws_config *config = &bucket->config;
    bool in_host = !config->s3_endpoint && !bucket->name[strspn(bucket->name, HOST_CHARACTERS)];
    if (config->s3_endpoint) {
        buffer_append_string(endpoint, config->s3_endpoint);
    } else {
        buffer_printf(endpoint, "https://%s%s", in_host ? bucket->name : "", in_host ? "." : "");
        aws_config_append_s3_host(config, bucket->region, endpoint);
    }
    if (!in_host)
        buffer_printf(path, "/%s", bucket->name);
    if (in_host || subject->name)
        buffer_append_byte(path, '/');
    if (subject->name) {
        percent_append_encoded(path, text_of(bucket->key), true);
        percent_append_encoded(path, text_of(subject->name), true);
    }
}

static bool prepare(struct download *download, struct web_request *request, struct error *err)
{
    struct s3_bucket *bucket = CONTAINER_OF(download->remote, struct s3_bucket, remote);
    const struct bucket_subject *subject = download->subject;
    const struct s3_options *options = &bucket->options->s3;
    keys_free(&bucket->keys);
    if (!options->anonymous && !credentials_get(&bucket->config, options, &bucket->keys, err))
        return false;

    struct buffer endpoint = {0};
    struct buffer path = {0};
    write_address(bucket, subject, &endpoint, &path);
    struct aws_call call = {.service = "s3",
                            .region = bucket->region,
                            .endpoint = buffer_string(&endpoint),
                            .path = buffer_string(&path),
                            .query = subject->query ? subject->query : "",
                            .method = subject->method,
                            .body = subject->body,
                            .keys = options->anonymous ? NULL : &bucket->keys,
                            .requester_pays = options->requester_pays,
                            .clock_offset_ms = bucket->clock_offset_ms};
    bool ok = (call.endpoint && call.path) || error_no_memory(err);
    if (ok)
        aws_call_write(&call, request);
    if (subject->body.data)
        web_request_add_header(request, "Content-Type", "application/octet-stream");
    if (subject->condition.name)
        web_request_add_header(request, subject->condition.name, subject->condition.value);
    if (bucket->accepts_gzip && subject->name)
        web_request_add_header(request, "Accept-Encoding", "gzip");
    buffer_free(&endpoint);
    buffer_free(&path);
    return ok;
}

/* Only a region's name is taken from the reply, never a host to send the signature to. */
static bool learn_region(struct s3_bucket *bucket, const struct download *download)
{
    char *in_body = xml_find(buffer_text(&download->reply), "Region");
    const char *region = transfer_header(&download->transfer, "x-amz-bucket-region");
    region = region ? region : in_body;
    bool learned = region && aws_is_word(region) && strcmp(region, bucket->region) != 0;
    if (learned)
        (void)snprintf(bucket->region, AWS_WORD_SIZE, "%s", region);
    bucket->region_is_learned |= learned;
    free(in_body);
    return learned;
}

static bool learn_time(struct s3_bucket *bucket, const struct download *download)
{
    int64_t server_time = transfer_date(&download->transfer, "Date");
    int64_t offset_ms = server_time - timestamp_now();
    if (!server_time || llabs(offset_ms - bucket->clock_offset_ms) < TOLERATED_SKEW_MS)
        return false;
    bucket->clock_offset_ms = offset_ms;
    return true;
}

static bool blames_keys(const char *code)
{
    static const char *const codes[] = {"ExpiredToken",       "InvalidToken",
                                        "InvalidTokenId",     "TokenRefreshRequired",
                                        "InvalidAccessKeyId", "SignatureDoesNotMatch"};
    for (size_t i = 0; i < COUNT_OF(codes); i++) {
        if (strcmp(code, codes[i]) == 0)
            return true;
    }
    return false;
}

static void explain_denial(const struct s3_bucket *bucket, const struct bucket_subject *subject,
                           const char *summary, struct error *err)
{
    const struct s3_options *options = &bucket->options->s3;
    const char *who = options->anonymous ? "anonymous readers" : "these credentials";
    const char *payer = options->requester_pays ? "" : ", or the bucket wants `requester_pays`";
    if (subject->method)
        error_format(err, ERROR_SOURCE_FORBIDDEN,
                     "access denied (%s); %s likely lack s3:%s on arn:aws:s3:::%s/%s*", summary,
                     who, strcmp(subject->method, "DELETE") == 0 ? "DeleteObject" : "PutObject",
                     bucket->name, bucket->key);
    else if (!subject->name)
        error_format(err, ERROR_SOURCE_FORBIDDEN,
                     "access denied (%s); %s likely lack s3:ListBucket on arn:aws:s3:::%s%s",
                     summary, who, bucket->name, payer);
    else
        error_format(err, ERROR_SOURCE_FORBIDDEN,
                     "access denied (%s); %s likely lack s3:GetObject on arn:aws:s3:::%s/%s%s%s. "
                     "Without s3:ListBucket, an object that does not exist is denied too",
                     summary, who, bucket->name, bucket->key, subject->name, payer);
}

static void explain(const struct s3_bucket *bucket, const struct download *download,
                    const struct aws_refusal *refusal, struct error *err)
{
    const struct bucket_subject *subject = download->subject;
    long status = download->transfer.status;
    if (blames_keys(refusal->code))
        error_format(err, ERROR_SOURCE_FORBIDDEN,
                     "S3 does not accept the credentials (%s); correct or renew them",
                     refusal->summary);
    else if (strcmp(refusal->code, "RequestTimeTooSkewed") == 0)
        error_format(err, ERROR_SOURCE_FORBIDDEN, "%s; set this machine's clock", refusal->summary);
    else if (strcmp(refusal->code, "InvalidObjectState") == 0)
        error_format(err, ERROR_SOURCE_UNAVAILABLE, "it is archived (%s); restore it",
                     refusal->summary);
    else if (status == 403 || status == 401)
        explain_denial(bucket, subject, refusal->summary, err);
    else if (status == 404 && (!subject->name || strcmp(refusal->code, "NoSuchBucket") == 0))
        error_format(err, ERROR_SOURCE_MISSING,
                     "the bucket does not exist (%s); check its name and the `endpoint`",
                     refusal->summary);
    else if (status == 404)
        error_format(err, ERROR_SOURCE_MISSING,
                     "it does not exist (%s); upload it or correct `source`", refusal->summary);
    else
        error_format(err, ERROR_SOURCE_UNAVAILABLE, "S3 answered %s%s", refusal->summary,
                     status / 100 == 3 ? "; check `region` and `endpoint`" : "");
}

static enum reply_verdict judge(struct download *download, struct error *err)
{
    struct s3_bucket *bucket = CONTAINER_OF(download->remote, struct s3_bucket, remote);
    struct aws_refusal refusal = aws_refusal_of(download, &bucket->keys);
    long status = download->transfer.status;
    explain(bucket, download, &refusal, err);

    if ((status / 100 == 3 || status == 400) && learn_region(bucket, download))
        return VERDICT_ASK_AGAIN;
    if (strcmp(refusal.code, "RequestTimeTooSkewed") == 0 && learn_time(bucket, download))
        return VERDICT_ASK_AGAIN;
    if (blames_keys(refusal.code) && bucket->keys.id &&
        credentials_reject(&bucket->config, &bucket->options->s3, &bucket->keys))
        return VERDICT_ASK_AGAIN;
    /* Another download may have renewed the keys since this one was signed. */
    bool may_pass =
        strcmp(refusal.code, "ExpiredToken") == 0 || strcmp(refusal.code, "RequestTimeout") == 0;
    return may_pass || status_is_transient(status) ? VERDICT_RETRY : VERDICT_FAIL;
}

bool bucket_init(struct s3_bucket *bucket, const struct source_options *options, struct error *err)
{
    const char *name = options->url + strlen("s3://");
    size_t size = strspn(name, NAME_CHARACTERS);
    if (size == 0 || size >= BUCKET_NAME_SIZE || name[0] == '.' ||
        (name[size] && name[size] != '/'))
        return error_set(err, ERROR_BAD_CONFIG,
                         "an S3 source reads s3://BUCKET/KEY or s3://BUCKET/PREFIX/; a server goes "
                         "in `endpoint`, and keys in the AWS variables or a profile");
    bucket->remote = (struct remote){prepare, judge, .pause = &bucket->pause};
    bucket->options = options;
    bucket->identity = options->identity;
    bucket->key = name + size + (name[size] == '/');
    memcpy(bucket->name, name, size);
    return true;
}

bool bucket_identify(struct s3_bucket *bucket, struct buffer *identity, struct error *err)
{
    if (!aws_config_load(&bucket->config, bucket->options, err))
        return false;
    buffer_printf(identity, "s3://%s/%s at %s", bucket->name, bucket->key,
                  bucket->config.s3_identity.data);
    return !identity->failed || error_no_memory(err);
}

/* The profile is read for each fetch, as its keys are, so they never go to a former endpoint. */
static bool load_config(struct s3_bucket *bucket, struct error *err)
{
    struct buffer identity = {0};
    bool found = bucket_identify(bucket, &identity, err);
    struct digest now = digest_of(buffer_text(&identity));
    buffer_free(&identity);
    if (!found)
        return false;
    if (digest_equal(bucket->identity, (struct digest){0}))
        bucket->identity = now;
    return digest_equal(bucket->identity, now) ||
           error_set(err, ERROR_SOURCE_UNAVAILABLE,
                     "the AWS profile now leads to another S3 endpoint (%s), whose data is not "
                     "this table's; change it back, or restart lookupd to read from there",
                     bucket->config.s3_identity.data);
}

static bool check_supported(const struct s3_bucket *bucket, struct error *err)
{
    const struct aws_config *config = &bucket->config;
    if (text_ends_with(text_of(bucket->name), "--x-s3") &&
        (config->s3_is_aws || strstr(config->s3_identity.data, "s3express")))
        return error_set(err, ERROR_BAD_CONFIG,
                         "%s is a directory bucket (S3 Express One Zone), which lookupd cannot "
                         "read; copy the data to a general purpose bucket",
                         bucket->name);
    if (config->fips && !config->s3_endpoint && strcmp(config->s3_identity.data, "aws-cn") == 0)
        return error_set(err, ERROR_BAD_CONFIG,
                         "S3 has no FIPS endpoints in China; unset AWS_USE_FIPS_ENDPOINT or the "
                         "profile's use_fips_endpoint");
    return true;
}

bool bucket_begin(struct s3_bucket *bucket, const struct fetch *fetch, struct error *err)
{
    if (!load_config(bucket, err) || !check_supported(bucket, err))
        return false;
    if (!bucket->region_is_learned)
        memcpy(bucket->region, bucket->config.region, AWS_WORD_SIZE);
    bucket->remote.route = bucket->config.route;
    bucket->remote.fetched_size = 0;
    if (fetch->urgent)
        bucket->pause.until = 0;
    bucket->config.cancelled = fetch->cancelled;
    return true;
}

bool bucket_ask(struct s3_bucket *bucket, const struct bucket_subject *subject,
                struct download *download, struct error *err)
{
    download->remote = &bucket->remote;
    download->subject = subject;
    download->may_be_empty = subject->method != NULL;
    return download_run(download, bucket->config.cancelled, err);
}

void bucket_end(struct s3_bucket *bucket)
{
    aws_config_free(&bucket->config);
    keys_free(&bucket->keys);
}

struct text etag_core(const char *etag)
{
    const char *quote = strchr(etag, '"');
    const char *start = quote ? quote + 1 : etag;
    return (struct text){start, strcspn(start, "\"")};
}
