/* An S3 object or, with a trailing slash, a prefix. As in the AWS CLI, the key is not decoded. */

#include "daemon/source/files/match.h"
#include "daemon/source/s3/bucket.h"
#include "daemon/source/web/object.h"

enum { UNMARKED_SETTLE_MS = 30000 };

static void explain_star(const char *url, struct error *err)
{
    const char *slash = memrchr(url, '/', strcspn(url, "*"));
    error_format(err, ERROR_SOURCE_MISSING,
                 "%s does not exist, and \"*\" is not expanded in a URL; set `source` to %s, and "
                 "`match` to a regular expression such as \"[.]csv$\"",
                 url, QUOTED(text_between(url, slash + 1)));
}

static enum fetch_result fetch_object(struct source *source, struct fetch *fetch, struct error *err)
{
    struct s3_bucket *bucket = (struct s3_bucket *)source;
    const char *url = source->options->url;
    struct remote_object object = {source, &bucket->remote,
                                   .subject = &(struct bucket_subject){.name = ""},
                                   .name = strrchr(url, '/') + 1};
    enum fetch_result result = object_fetch(&object, fetch, err);
    if (result == FETCH_FAILED && err->code == ERROR_SOURCE_MISSING && bucket_key_is_prefix(bucket))
        error_format(err, ERROR_SOURCE_MISSING,
                     "%s is a prefix, not an object; to read the files under it, add a trailing "
                     "slash: %s/",
                     url, url);
    else if (result == FETCH_FAILED && err->code == ERROR_SOURCE_MISSING &&
             strchr(bucket->key, '*'))
        explain_star(url, err);
    return result;
}

static enum fetch_result s3_fetch(struct source *source, struct fetch *fetch, struct error *err)
{
    static const struct file_source_ops ops = {
        .list = bucket_list, .read = bucket_read, .unmarked_settle_ms = UNMARKED_SETTLE_MS};
    struct s3_bucket *bucket = (struct s3_bucket *)source;
    bool is_prefix = !bucket->key[0] || text_ends_with(text_of(bucket->key), "/");
    enum fetch_result result = FETCH_FAILED;
    if (bucket_begin(bucket, fetch, err))
        result = is_prefix ? file_source_fetch(source, &ops, fetch, err)
                           : fetch_with_retries(source, fetch, fetch_object, err);
    bucket_end(bucket);
    return result;
}

static bool s3_check(const struct source_options *options, struct error *err)
{
    const struct s3_options *s3 = &options->s3;
    struct s3_bucket bucket = {0};
    if (s3->region && !aws_is_word(s3->region))
        return error_set(err, ERROR_BAD_CONFIG, "`region` %s should read like eu-west-1",
                         QUOTED(text_of(s3->region)));
    return bucket_init(&bucket, options, err) &&
           (!s3->endpoint || aws_endpoint_check(s3->endpoint, err)) &&
           match_check(options->match, err);
}

static bool s3_identify(const struct source_options *options, struct buffer *identity,
                        struct error *err)
{
    struct s3_bucket bucket = {0};
    bool ok = bucket_init(&bucket, options, err) && bucket_identify(&bucket, identity, err);
    bucket_end(&bucket);
    return ok;
}

static bool s3_open(struct source *source, struct error *err)
{
    return bucket_init((struct s3_bucket *)source, source->options, err);
}

static const struct source_driver driver = {
    .size = sizeof(struct s3_bucket),
    .check = s3_check,
    .identify = s3_identify,
    .open = s3_open,
    .fetch = s3_fetch,
};

const struct source_scheme s3_scheme = {
    .prefixes = {"s3://"}, .poll_ms = REMOTE_POLL_MS, .driver = &driver};
