/* An S3 object, or with a trailing slash a prefix. The key is taken as typed, like the AWS CLI's.
 */
#include <stdlib.h>

#include "daemon/source/match.h"
#include "daemon/source/s3/bucket.h"
#include "daemon/source/schemes.h"
#include "daemon/source/store.h"
#include "daemon/source/web/object.h"

enum { UNMARKED_SETTLE_MS = 30000 };

struct s3_source {
    struct store store;
    struct bucket bucket;
};

static struct bucket *bucket_of(struct store *store)
{
    return &((struct s3_source *)store)->bucket;
}

static bool list_prefix(struct store *store, const struct fetch *fetch, struct listing *listing,
                        struct error *err)
{
    (void)fetch;
    return bucket_list(bucket_of(store), listing, err);
}

static bool read_prefix(struct store *store, const struct source_plan *plan,
                        struct delivery *delivery, struct error *err)
{
    return bucket_read(bucket_of(store), plan, delivery, err);
}

static enum fetch_result fetch_object(struct source *source, struct fetch *fetch, struct error *err)
{
    struct s3_source *self = (struct s3_source *)source;
    const char *url = self->store.options->url;
    struct object object = {.remote = &self->bucket.remote,
                            .subject = &(struct bucket_subject){.name = ""},
                            .name = strrchr(url, '/') + 1,
                            .options = self->store.options,
                            .settling = &self->store.settling};
    enum fetch_result result = object_fetch(&object, fetch, err);
    if (result == FETCH_FAILED && err->code == ERROR_SOURCE_MISSING &&
        bucket_key_is_prefix(&self->bucket))
        error_format(err, ERROR_SOURCE_MISSING,
                     "%s is a prefix, not an object; to read the files under it, add a trailing "
                     "slash: %s/",
                     url, url);
    return result;
}

static enum fetch_result s3_fetch(struct source *source, struct fetch *fetch, struct error *err)
{
    struct bucket *bucket = &((struct s3_source *)source)->bucket;
    bool is_prefix = !bucket->key[0] || text_ends_with(text_of(bucket->key), "/");
    enum fetch_result result = FETCH_FAILED;
    if (bucket_begin(bucket, fetch, err))
        result = is_prefix ? store_fetch(source, fetch, err)
                           : fetch_until_steady(source, fetch, fetch_object, err);
    bucket_end(bucket);
    return result;
}

static bool s3_check(const struct source_options *options, struct error *err)
{
    const struct s3_options *s3 = &options->s3;
    struct bucket bucket;
    if (s3->region && !aws_region_is_valid(s3->region))
        return error_set(err, ERROR_BAD_CONFIG, "`region` %s should read like eu-west-1",
                         QUOTED(text_of(s3->region)));
    return bucket_init(&bucket, options, err) &&
           (!s3->endpoint || aws_endpoint_check(s3->endpoint, err)) &&
           match_check(options->match, err);
}

static bool s3_identify(const struct source_options *options, struct buffer *identity,
                        struct error *err)
{
    struct bucket bucket = {0};
    bool ok = bucket_init(&bucket, options, err) && bucket_identify(&bucket, identity, err);
    bucket_end(&bucket);
    return ok;
}

static struct source *s3_open(const struct source_options *options, struct error *err)
{
    static const struct store_type type = {
        .list = list_prefix, .read = read_prefix, .unmarked_settle_ms = UNMARKED_SETTLE_MS};
    struct s3_source *self = malloc(sizeof(*self));
    if (!(self ? bucket_init(&self->bucket, options, err) : error_no_memory(err))) {
        free(self);
        return NULL;
    }
    self->store = (struct store){.source = {&s3_scheme}, .type = &type, .options = options};
    return &self->store.source;
}

static void s3_close(struct source *source)
{
    free(source);
}

const struct source_scheme s3_scheme = {s3_check, s3_identify, s3_open, s3_fetch, s3_close};
