/* Lists the objects under a prefix with ListObjectsV2, page after page. */
#include <inttypes.h>
#include <stdlib.h>

#include "daemon/source/aws/sigv4.h"
#include "daemon/source/aws/xml.h"
#include "daemon/source/s3/bucket.h"
#include "proto/percent.h"
#include "proto/timestamp.h"

/* A server that hands out tokens but no keys must not keep a poll going for ever. */
enum { MAX_EMPTY_PAGES = 1000 };

struct listing_page {
    const char *prefix;
    struct listing *listing; /* NULL: only count */
    bool is_listing;
    bool truncated;
    bool url_encoded;
    size_t objects;
    struct buffer next_token;

    /* The object being read. */
    struct buffer key;
    struct buffer etag;
    struct source_file file;
};

/* The fields that describe the page may follow its objects, so they get a pass of their own. */
static bool read_page_facts(void *context, const char *parent, const char *name, const char *text,
                            struct error *err)
{
    struct listing_page *page = context;
    if (strcmp(parent, "ListBucketResult") != 0) {
        page->is_listing = strcmp(name, "ListBucketResult") == 0; /* the root closes last */
        return true;
    }
    if (strcmp(name, "IsTruncated") == 0)
        page->truncated = strcmp(text, "false") != 0;
    else if (strcmp(name, "EncodingType") == 0)
        page->url_encoded = strcmp(text, "url") == 0;
    else if (strcmp(name, "NextContinuationToken") == 0)
        buffer_append_string(&page->next_token, text);
    else if (strcmp(name, "Contents") == 0)
        page->objects++;
    return buffer_string(&page->next_token) || error_no_memory(err);
}

static bool add_object(struct listing_page *page, struct error *err)
{
    struct buffer stamp = {0};
    buffer_printf(&stamp, "%" PRIu64 "-%" PRId64 " ", page->file.size, page->file.modified_at);
    buffer_append_text(&stamp, buffer_text(&page->etag));
    page->file.stamp = buffer_string(&stamp);
    const char *key = buffer_string(&page->key);
    bool ok = (key && page->file.stamp && !page->etag.failed) || error_no_memory(err);
    if (ok && !text_starts_with(text_of(key), page->prefix))
        ok = error_set(err, ERROR_SOURCE_UNAVAILABLE, "the listing holds %s, which is not under it",
                       QUOTED(text_of(key)));
    if (ok) {
        page->file.name = key + strlen(page->prefix);
        ok = listing_add(page->listing, &page->file, err);
    }
    buffer_free(&stamp);
    buffer_clear(&page->key);
    buffer_clear(&page->etag);
    page->file = (struct source_file){0};
    return ok;
}

static bool read_objects(void *context, const char *parent, const char *name, const char *text,
                         struct error *err)
{
    struct listing_page *page = context;
    if (strcmp(name, "Contents") == 0)
        return add_object(page, err);
    if (strcmp(parent, "Contents") != 0)
        return true;
    if (strcmp(name, "Key") == 0 && page->url_encoded)
        percent_append_decoded(&page->key, text_of(text), true);
    else if (strcmp(name, "Key") == 0)
        buffer_append_string(&page->key, text);
    else if (strcmp(name, "ETag") == 0)
        buffer_append_text(&page->etag, etag_core(text));
    else if (strcmp(name, "Size") == 0)
        page->file.size = strtoull(text, NULL, 10);
    else if (strcmp(name, "LastModified") == 0)
        timestamp_parse(text_of(text), &page->file.modified_at);
    return true;
}

static bool parse_page(struct listing_page *page, struct text xml, struct error *err)
{
    if (!xml_walk(xml, read_page_facts, page, err))
        return false;
    if (!page->is_listing)
        return error_set(err, ERROR_SOURCE_UNAVAILABLE,
                         "the reply is no S3 listing; check the `endpoint`");
    return !page->listing || xml_walk(xml, read_objects, page, err);
}

static bool fetch_page(struct s3_bucket *bucket, struct listing_page *page, const char *token,
                       struct error *err)
{
    const struct listing *listing = page->listing;
    struct buffer prefix = {0};
    struct buffer after = {0};
    buffer_printf(&prefix, "%s%s", page->prefix, listing && listing->within ? listing->within : "");
    if (listing && listing->after)
        buffer_printf(&after, "%s%s", page->prefix, listing->after);
    struct string_pair parameters[] = {
        {"list-type", "2"},
        {"encoding-type", "url"},
        {"prefix", buffer_string(&prefix)},
        {"start-after", after.size ? buffer_string(&after) : NULL},
        {"continuation-token", token},
        {"max-keys", page->listing ? NULL : "1"},
    };
    struct buffer query = {0};
    sigv4_append_query(&query, parameters, COUNT_OF(parameters));
    struct bucket_subject subject = {.query = buffer_string(&query)};
    struct download download = {0};
    bool ok = ((subject.query && !prefix.failed && !after.failed) || error_no_memory(err)) &&
              bucket_ask(bucket, &subject, &download, err) &&
              parse_page(page, buffer_text(&download.reply), err);
    download_free(&download);
    buffer_free(&query);
    buffer_free(&prefix);
    buffer_free(&after);
    buffer_free(&page->key);
    buffer_free(&page->etag);
    return ok;
}

bool bucket_list(struct file_source *files, const struct fetch *fetch, struct listing *listing,
                 struct error *err)
{
    (void)fetch;
    struct s3_bucket *bucket = (struct s3_bucket *)files;
    struct buffer token = {0};
    unsigned empty_pages = 0;
    bool ok = true;
    for (bool more = true; ok && more;) {
        struct listing_page page = {.prefix = bucket->key, .listing = listing};
        ok = fetch_page(bucket, &page, token.size ? token.data : NULL, err);
        more = page.truncated;
        empty_pages = page.objects ? 0 : empty_pages + 1;
        if (ok && more &&
            (page.next_token.size == 0 || empty_pages > MAX_EMPTY_PAGES ||
             text_equal(buffer_text(&page.next_token), buffer_text(&token))))
            ok = error_set(err, ERROR_SOURCE_UNAVAILABLE,
                           "the listing is cut short and does not say where it goes on");
        buffer_free(&token);
        token = page.next_token;
    }
    buffer_free(&token);
    return ok || error_wrap(err, "listing %s", bucket->options->url);
}

bool bucket_key_is_prefix(struct s3_bucket *bucket)
{
    struct buffer prefix = {0};
    buffer_printf(&prefix, "%s/", bucket->key);
    struct listing_page page = {.prefix = buffer_string(&prefix)};
    struct error ignored;
    bool found = page.prefix && fetch_page(bucket, &page, NULL, &ignored) && page.objects > 0;
    buffer_free(&page.next_token);
    buffer_free(&prefix);
    return found;
}
