/*
 * A cursor reads "file URL MODIFIED SIZE ETAG", or "file" alone if the reply had no validators. URL
 * is a digest of the URL that answered: validators hold only there, and a redirect from `latest`
 * may lead somewhere new tomorrow. A cursor in any other form causes one download.
 */
#include "daemon/source/web/object.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/source/canonical.h"
#include "daemon/source/url.h"
#include "proto/timestamp.h"

#define CURSOR_START "file "
enum { CURSOR_SIZE = ETAG_SIZE + 96, SERVED_FILE_SETTLE_MS = 5000 };

struct object_download {
    struct download download;
    struct remote_object *object;
    struct delivery delivery;
    uint64_t known_url;
    struct validators known;

    char cursor[CURSOR_SIZE];
    char stamp[CURSOR_SIZE];
    struct source_file file;
    struct source_plan plan;
    enum fetch_result early_result; /* why the download was stopped at its head */
};

/* 0 without memory. */
static uint64_t digest_url(struct buffer *url, const struct validators *validators)
{
    struct buffer canonical = {0};
    /* A signature differs at each redirect, so it is left out. That is safe only with an ETag,
     * since two files may well have the same date. */
    if (buffer_string(url))
        canonical_append_url(&canonical, url->data,
                             validators->etag[0] ? CANONICAL_UNSIGNED : CANONICAL_WHOLE_QUERY);
    uint64_t digest = url->failed || canonical.failed ? 0 : digest_of(buffer_text(&canonical)).low;
    buffer_free(&canonical);
    return digest;
}

static void read_cursor(struct object_download *self, const char *cursor)
{
    if (!cursor || !text_starts_with(text_of(cursor), CURSOR_START))
        return;
    char *rest = NULL;
    self->known_url = strtoull(cursor + strlen(CURSOR_START), &rest, 16);
    self->known.modified_at = strtoll(rest, &rest, 10);
    self->known.size = strtoull(rest, &rest, 10);
    (void)snprintf(self->known.etag, ETAG_SIZE, "%s", rest + (*rest == ' '));
}

static bool describe(struct object_download *self)
{
    struct download *download = &self->download;
    const struct validators *found = &download->found;
    uint64_t canonical = digest_url(&download->transfer.request.url, found);
    /* A reply that is the only page can gain a second page and keep its validators. */
    bool trusted = canonical && download->trusted && !download->is_page;
    if (trusted) {
        (void)snprintf(self->cursor, CURSOR_SIZE,
                       CURSOR_START "%" PRIx64 " %" PRId64 " %" PRIu64 " %s", canonical,
                       found->modified_at, found->etag[0] ? 0 : found->size, found->etag);
        memcpy(self->stamp, self->cursor, CURSOR_SIZE);
    } else {
        (void)snprintf(self->cursor, CURSOR_SIZE, "file");
        (void)snprintf(self->stamp, CURSOR_SIZE, "at %" PRId64, timestamp_now());
    }
    self->file = (struct source_file){.name = self->object->name,
                                      .stamp = self->stamp,
                                      .size = found->size,
                                      .modified_at = found->modified_at};
    self->plan = (struct source_plan){.files = &self->file, .count = 1};
    return trusted;
}

static bool stop_early(struct object_download *self, enum fetch_result result)
{
    self->early_result = result;
    return false;
}

/* An upload is atomic, so by default only a file on a web server's disk must settle: it is served
 * while it is being written. Without validators there is no state to watch. */
static bool has_settled(struct object_download *self)
{
    const struct validators *found = &self->download.found;
    struct source *source = self->object->source;
    int64_t settle_ms = source->options->settle_ms;
    struct fetch *fetch = self->delivery.fetch;
    struct digest state = digest_of(text_of(found->etag));
    state.low ^= (uint64_t)found->modified_at;
    if (settle_ms == SETTLE_DEFAULT && validators_are_of_file(found))
        return source_has_settled(source, state, SERVED_FILE_SETTLE_MS,
                                  reply_age_ms(&self->download.transfer, found), fetch);
    return (!found->etag[0] && !found->modified_at) || !fetch->replacing ||
           source_has_settled(source, state, settle_ms, 0, fetch);
}

static bool start(struct download *download, struct error *err)
{
    struct object_download *self = (struct object_download *)download;
    struct delivery *delivery = &self->delivery;
    struct fetch *fetch = delivery->fetch;
    self->object->is_paged = download->next.size > 0;
    if (self->object->is_paged)
        return error_set(err, ERROR_SOURCE_UNAVAILABLE, "the reply is one page of several");
    bool trusted = describe(self);
    if (trusted && fetch_knows_cursor(fetch, self->cursor))
        return stop_early(self, FETCH_UNCHANGED); /* the server ignores conditions */
    if (!has_settled(self))
        return stop_early(self, FETCH_WAITING);

    if (!delivery_begin(delivery, &self->plan, err))
        return false;
    bool skip = delivery_can_skip(delivery, &self->file);
    return delivery_open(delivery, &self->file, err) && (!skip || stop_early(self, FETCH_DONE));
}

static bool take_bytes(struct download *download, struct text bytes, struct error *err)
{
    return delivery_bytes(&((struct object_download *)download)->delivery, bytes, err);
}

static const struct validators *known_at(struct download *download, struct buffer *url)
{
    struct object_download *self = (struct object_download *)download;
    bool same = self->known_url && digest_url(url, &self->known) == self->known_url;
    return same ? &self->known : NULL;
}

static enum fetch_result conclude(struct object_download *self, bool whole, struct error *err)
{
    struct delivery *delivery = &self->delivery;
    if (self->early_result == FETCH_WAITING)
        return FETCH_WAITING;
    if (self->early_result == FETCH_UNCHANGED || self->download.state == DOWNLOAD_NOT_MODIFIED) {
        /* The same bytes, uploaded again, keep their ETag and get a new date. */
        delivery->fetch->modified_at = self->download.found.modified_at ?: self->known.modified_at;
        return FETCH_UNCHANGED;
    }
    whole |= self->early_result == FETCH_DONE;
    if (!whole && !delivery->refused && !delivery->enough) {
        char *shown = url_without_secrets(self->object->source->options->url);
        error_prepend(err, "%s", shown ? shown : self->object->name);
        free(shown);
        return FETCH_FAILED;
    }
    delivery->fetch->modified_at = self->file.modified_at;
    return delivery_conclude(delivery, whole && delivery_close(delivery, err), self->cursor, err);
}

enum fetch_result object_fetch(struct remote_object *object, struct fetch *fetch, struct error *err)
{
    struct object_download self = {
        .download = {.remote = object->remote,
                     .subject = object->subject,
                     .known_at = known_at,
                     .on_start = start,
                     .on_bytes = take_bytes},
        .object = object,
        .delivery = {.fetch = fetch},
        .early_result = FETCH_FAILED,
    };
    read_cursor(&self, fetch->known_cursor);
    bool whole = download_run(&self.download, fetch->cancelled, err);
    enum fetch_result result = conclude(&self, whole, err);
    download_free(&self.download);
    return result;
}
