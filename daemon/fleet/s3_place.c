/* A place under an S3 prefix. A file's tag is its ETag. */
#include <stdio.h>
#include <stdlib.h>

#include "daemon/fleet/place_driver.h"
#include "daemon/runtime/deadline.h"
#include "daemon/source/aws/sigv4.h"
#include "daemon/source/aws/xml.h"
#include "daemon/source/s3/bucket.h"

enum {
    PART_SIZE = 8 << 20, /* S3 takes no part under 5 MiB, but for the last */
    MOST_PARTS = 10000,
    ABORT_TIMEOUT_MS = 2000,
};

_Static_assert((size_t)PLACE_TAG_SIZE == ETAG_SIZE, "a tag holds any ETag");

struct s3_place {
    struct place place;
    struct s3_bucket bucket;
    bool lacks_conditions; /* the server has refused a conditional write as not implemented */
};

static struct s3_bucket *bucket_of(struct place *place)
{
    return &((struct s3_place *)place)->bucket;
}

static bool s3_open(struct place *place, struct error *err)
{
    return bucket_init(bucket_of(place), &place->options, err);
}

static bool s3_begin(struct place *place, const struct fetch *fetch, struct error *err)
{
    return bucket_begin(bucket_of(place), fetch, err);
}

static void s3_end(struct place *place)
{
    bucket_end(bucket_of(place));
}

struct place_download {
    struct download download;
    struct place_sink *sink;
    uint64_t offset;
    struct validators known;
};

static const struct validators *known_at(struct download *download, struct buffer *url)
{
    (void)url;
    const struct validators *known = &((struct place_download *)download)->known;
    return known->etag[0] ? known : NULL;
}

static bool start(struct download *download, struct error *err)
{
    (void)err;
    ((struct place_download *)download)->offset = 0;
    return true;
}

static bool take_bytes(struct download *download, struct text bytes, struct error *err)
{
    struct place_download *self = (struct place_download *)download;
    self->offset += bytes.size;
    return self->sink->take(self->sink, bytes, self->offset - bytes.size, err);
}

/* Only a missing object is ERROR_SOURCE_MISSING, and not a missing bucket. */
static void sort_missing(const struct download *download, struct error *err)
{
    if (err->code != ERROR_SOURCE_MISSING)
        return;
    char *code = xml_find(buffer_text(&download->reply), "Code");
    if (code && strcmp(code, "NoSuchBucket") == 0)
        err->code = ERROR_SOURCE_UNAVAILABLE;
    else
        (void)PLACE_MISSING(err);
    free(code);
}

static bool s3_get(struct place *place, const char *name, struct place_sink *sink,
                   struct place_tag *tag, struct error *err)
{
    struct place_download self = {
        .download = {.known_at = known_at, .on_start = start, .on_bytes = take_bytes},
        .sink = sink};
    if (tag)
        memcpy(self.known.etag, tag->text, ETAG_SIZE);
    bool ok =
        bucket_ask(bucket_of(place), &(struct bucket_subject){.name = name}, &self.download, err);
    if (!ok)
        sort_missing(&self.download, err);
    else if (tag && self.download.state == DOWNLOAD_DONE)
        memcpy(tag->text, self.download.found.etag, ETAG_SIZE);
    if (ok && tag && !tag->text[0])
        ok = error_set(err, ERROR_SOURCE_UNAVAILABLE, "it has no ETag; check the `endpoint`");
    download_free(&self.download);
    return ok;
}

/* `reply` is the caller's to free. */
static bool change(struct place *place, const struct bucket_subject *subject,
                   struct download *reply, struct error *err)
{
    if (bucket_ask(bucket_of(place), subject, reply, err))
        return true;
    sort_missing(reply, err);
    return false;
}

static bool s3_write(struct place *place, const char *name, struct text contents,
                     const struct place_tag *expected, struct error *err)
{
    struct s3_place *self = (struct s3_place *)place;
    struct bucket_subject subject = {.name = name, .method = "PUT", .body = contents};
    for (;;) {
        if (!expected || self->lacks_conditions)
            subject.condition = (struct string_pair){0};
        else if (expected->text[0])
            subject.condition = (struct string_pair){"If-Match", expected->text};
        else
            subject.condition = (struct string_pair){"If-None-Match", "*"};
        struct download reply = {0};
        bool ok = change(place, &subject, &reply, err);
        download_free(&reply);
        if (ok || !subject.condition.name)
            return ok;
        if (reply.status == 409 || reply.status == 412 || err->code == ERROR_SOURCE_MISSING)
            return PLACE_CONFLICT(err);
        if (reply.status != 501)
            return false;
        self->lacks_conditions = true;
    }
}

struct multipart {
    struct place *place;
    const char *name;
    char *id;
    struct buffer parts; /* the body of the request that completes it */
};

/* A request about the upload, or about one of its parts. */
static bool ask_upload(const struct multipart *multipart, const char *method, const char *part,
                       struct text body, struct download *reply, struct error *err)
{
    struct string_pair parameters[] = {{"partNumber", part}, {"uploadId", multipart->id}};
    struct buffer query = {0};
    sigv4_append_query(&query, parameters, COUNT_OF(parameters));
    struct bucket_subject subject = {multipart->name, buffer_string(&query), method, .body = body};
    bool ok =
        (subject.query || error_no_memory(err)) && change(multipart->place, &subject, reply, err);
    buffer_free(&query);
    return ok;
}

static bool begin_multipart(struct multipart *multipart, struct error *err)
{
    struct bucket_subject subject = {multipart->name, "uploads=", "POST", .body = TEXT("")};
    struct download reply = {0};
    bool ok = change(multipart->place, &subject, &reply, err) &&
              ((multipart->id = xml_find(buffer_text(&reply.reply), "UploadId")) ||
               error_set(err, ERROR_SOURCE_UNAVAILABLE, "S3 did not begin a multipart upload"));
    download_free(&reply);
    buffer_append_string(&multipart->parts, "<CompleteMultipartUpload>");
    return ok;
}

static bool send_part(struct multipart *multipart, unsigned index, struct text part,
                      struct error *err)
{
    char number[16];
    (void)snprintf(number, sizeof number, "%u", index + 1);
    struct download reply = {0};
    bool ok = ask_upload(multipart, "PUT", number, part, &reply, err);
    buffer_printf(&multipart->parts, "<Part><PartNumber>%s</PartNumber><ETag>%s</ETag></Part>",
                  number, reply.found.etag);
    download_free(&reply);
    return ok;
}

/* S3 may send a 200 at once, and then an error as its body. */
static bool complete_multipart(struct multipart *multipart, struct error *err)
{
    buffer_append_string(&multipart->parts, "</CompleteMultipartUpload>");
    struct download reply = {0};
    bool ok = (!multipart->parts.failed || error_no_memory(err)) &&
              ask_upload(multipart, "POST", NULL, buffer_text(&multipart->parts), &reply, err);
    char *etag = ok ? xml_find(text_trim(buffer_text(&reply.reply)), "ETag") : NULL;
    if (ok && !etag)
        ok = error_set(err, ERROR_SOURCE_UNAVAILABLE, "S3 did not complete the upload (%s)",
                       aws_refusal_of(&reply, &bucket_of(multipart->place)->keys).code);
    free(etag);
    download_free(&reply);
    return ok;
}

/* Parts are paid for until this is done. It is tried once, briefly, even when the daemon stops. */
static void abort_multipart(const struct multipart *multipart)
{
    struct s3_bucket *bucket = bucket_of(multipart->place);
    struct remote usual = bucket->remote;
    struct web_route *route = &bucket->remote.route;
    route->connect_timeout_ms = earlier_of(route->connect_timeout_ms, ABORT_TIMEOUT_MS);
    route->stall_timeout_ms = earlier_of(route->stall_timeout_ms, ABORT_TIMEOUT_MS);
    bucket->remote.no_retries = true;
    bucket->config.cancelled = NULL;
    struct download reply = {0};
    ask_upload(multipart, "DELETE", NULL, (struct text){0}, &reply, &(struct error){0});
    download_free(&reply);
    bucket->config.cancelled = multipart->place->cancelled;
    bucket->remote = usual;
}

static bool s3_put(struct place *place, const char *name, struct upload *upload, struct error *err)
{
    struct text part;
    if (upload->size <= PART_SIZE)
        return upload_next(upload, PART_SIZE, &part, err) && s3_write(place, name, part, NULL, err);
    size_t part_size = align_up(upload->size / MOST_PARTS + 1, PART_SIZE);
    struct multipart multipart = {.place = place, .name = name};
    bool ok = begin_multipart(&multipart, err);
    for (unsigned index = 0; ok && upload->offset < upload->size; index++)
        ok = upload_next(upload, part_size, &part, err) && send_part(&multipart, index, part, err);
    ok = ok && complete_multipart(&multipart, err);
    if (!ok && multipart.id)
        abort_multipart(&multipart);
    free(multipart.id);
    buffer_free(&multipart.parts);
    return ok;
}

static bool s3_list(struct place *place, const char *folder, place_visitor *visit, void *context,
                    struct error *err)
{
    struct listing listing = {.within = folder};
    bool ok = bucket_list(&bucket_of(place)->files, NULL, &listing, err);
    if (ok)
        listing_finish(&listing);
    for (size_t i = 0; ok && i < listing.count; i++)
        ok = visit(context, listing.entries[i].file.name, listing.entries[i].file.size, err);
    listing_free(&listing);
    return ok;
}

static bool s3_delete(struct place *place, const char *name, struct error *err)
{
    struct download reply = {0};
    bool ok = change(place, &(struct bucket_subject){name, .method = "DELETE"}, &reply, err);
    download_free(&reply);
    return ok || err->code == ERROR_SOURCE_MISSING;
}

const struct place_driver s3_place_driver = {
    .size = sizeof(struct s3_place),
    .open = s3_open,
    .begin = s3_begin,
    .end = s3_end,
    .get = s3_get,
    .write = s3_write,
    .put = s3_put,
    .list = s3_list,
    .delete = s3_delete,
};
