/*
 * A mark reads "file PLACE MODIFIED SIZE ETAG", or "file" alone if the reply gave nothing to go by.
 * PLACE is a digest of the URL that answered. Validators mean nothing anywhere else, and a
 * redirect from `latest` may lead somewhere new tomorrow. Any other mark costs one download.
 */
#include "daemon/source/web/object.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/source/url.h"
#include "daemon/source/web/place.h"
#include "proto/timestamp.h"

#define MARK_START "file "
enum { MARK_SIZE = ETAG_SIZE + 96, SERVED_FILE_SETTLE_MS = 5000 };

struct poll {
    struct download download;
    struct object *object;
    struct delivery delivery;
    uint64_t known_place;
    struct validators known;

    char mark[MARK_SIZE];
    char stamp[MARK_SIZE];
    struct source_file file;
    struct source_plan plan;
    enum fetch_result early_result; /* why the download was stopped at its head */
};

/* 0 without memory. */
static uint64_t place_of(struct buffer *url, const struct validators *validators)
{
    struct buffer place = {0};
    /* A signature differs each time. An ETag does without it; a date is too weak to. */
    if (buffer_string(url))
        place_append(&place, url->data, validators->etag[0] ? OMIT_SIGNATURES : OMIT_NOTHING);
    uint64_t digest = url->failed || place.failed ? 0 : digest_of(buffer_text(&place)).low;
    buffer_free(&place);
    return digest;
}

static void read_mark(struct poll *poll, const char *mark)
{
    if (!mark || !text_starts_with(text_of(mark), MARK_START))
        return;
    char *rest = NULL;
    poll->known_place = strtoull(mark + strlen(MARK_START), &rest, 16);
    poll->known.modified_at = strtoll(rest, &rest, 10);
    poll->known.size = strtoull(rest, &rest, 10);
    (void)snprintf(poll->known.etag, ETAG_SIZE, "%s", rest + (*rest == ' '));
}

static bool describe(struct poll *poll)
{
    struct download *download = &poll->download;
    const struct validators *found = &download->found;
    uint64_t place = place_of(&download->transfer.request.url, found);
    /* The only page can gain a second one and keep its validators. */
    bool trusted = place && download->trusted && !download->is_page;
    if (trusted) {
        (void)snprintf(poll->mark, MARK_SIZE, MARK_START "%" PRIx64 " %" PRId64 " %" PRIu64 " %s",
                       place, found->modified_at, found->etag[0] ? 0 : found->size, found->etag);
        memcpy(poll->stamp, poll->mark, MARK_SIZE);
    } else {
        (void)snprintf(poll->mark, MARK_SIZE, "file");
        (void)snprintf(poll->stamp, MARK_SIZE, "at %" PRId64, timestamp_now());
    }
    poll->file =
        (struct source_file){poll->object->name, poll->stamp, found->size, found->modified_at};
    poll->plan = (struct source_plan){.files = &poll->file, .count = 1};
    return trusted;
}

static bool stop_early(struct poll *poll, enum fetch_result result)
{
    poll->early_result = result;
    return false;
}

/*
 * An upload is atomic, so by default nothing settles but a file on a web server's disk, which is
 * served while it is being written. What has no validators cannot settle.
 */
static bool has_settled(struct poll *poll)
{
    const struct validators *found = &poll->download.found;
    const struct object *object = poll->object;
    struct fetch *fetch = poll->delivery.fetch;
    struct digest state = digest_of(text_of(found->etag));
    state.low ^= (uint64_t)found->modified_at;
    if (object->options->settle_ms == SETTLE_DEFAULT && validators_are_of_file(found))
        return settling_has_lasted(object->settling, state, SERVED_FILE_SETTLE_MS,
                                   reply_age_ms(&poll->download.transfer, found), fetch);
    return (!found->etag[0] && !found->modified_at) ||
           settling_is_over(object->settling, state, object->options->settle_ms, 0, fetch);
}

static bool start(struct download *download, struct error *err)
{
    struct poll *poll = (struct poll *)download;
    struct delivery *delivery = &poll->delivery;
    struct fetch *fetch = delivery->fetch;
    poll->object->is_paged = download->next.size > 0;
    if (poll->object->is_paged)
        return error_set(err, ERROR_SOURCE_UNAVAILABLE, "the reply is one page of several");
    bool trusted = describe(poll);
    if (trusted && fetch->known_cursor && strcmp(fetch->known_cursor, poll->mark) == 0)
        return stop_early(poll, FETCH_UNCHANGED); /* the server ignores conditions */
    if (!has_settled(poll))
        return stop_early(poll, FETCH_WAITING);

    if (!delivery_begin(delivery, &poll->plan, err))
        return false;
    bool skip = delivery_can_skip(delivery, &poll->file);
    return delivery_open(delivery, &poll->file, err) && (!skip || stop_early(poll, FETCH_DONE));
}

static bool take_bytes(struct download *download, struct text bytes, struct error *err)
{
    return delivery_bytes(&((struct poll *)download)->delivery, bytes, err);
}

static const struct validators *known_at(struct download *download, struct buffer *url)
{
    struct poll *poll = (struct poll *)download;
    bool same = poll->known_place && place_of(url, &poll->known) == poll->known_place;
    return same ? &poll->known : NULL;
}

static enum fetch_result conclude(struct poll *poll, bool whole, struct error *err)
{
    struct delivery *delivery = &poll->delivery;
    if (poll->early_result == FETCH_WAITING)
        return FETCH_WAITING;
    if (poll->early_result == FETCH_UNCHANGED || poll->download.state == DOWNLOAD_NOT_MODIFIED) {
        *poll->object->settling = (struct settling){0};
        /* The same bytes, uploaded again, keep their ETag and get a new date. */
        int64_t modified_at = poll->download.found.modified_at;
        delivery->fetch->modified_at = modified_at ? modified_at : poll->known.modified_at;
        return FETCH_UNCHANGED;
    }
    whole |= poll->early_result == FETCH_DONE;
    if (!whole && !delivery->refused && !delivery->enough) {
        char *shown = url_without_secrets(poll->object->options->url);
        error_prepend(err, "%s", shown ? shown : poll->object->name);
        free(shown);
        return FETCH_FAILED;
    }
    delivery->fetch->modified_at = poll->file.modified_at;
    return delivery_conclude(delivery, whole && delivery_close(delivery, err), poll->mark, err);
}

enum fetch_result object_fetch(struct object *object, struct fetch *fetch, struct error *err)
{
    struct poll poll = {
        .download = {.remote = object->remote,
                     .subject = object->subject,
                     .known_at = known_at,
                     .on_start = start,
                     .on_bytes = take_bytes},
        .object = object,
        .delivery = {.fetch = fetch},
        .early_result = FETCH_FAILED,
    };
    read_mark(&poll, fetch->known_cursor);
    bool whole = download_run(&poll.download, fetch->cancelled, err);
    enum fetch_result result = conclude(&poll, whole, err);
    download_free(&poll.download);
    return result;
}
