/*
 * Reads a prefix's objects through a window:
 *
 *     delivered | front | ahead ... | not asked for yet
 *
 * The front object streams straight to the sink. Small ones behind it download meanwhile, each
 * into a buffer of its listed size, and wait their turn. A large one starts only at the front, so
 * memory stays within the window whatever the objects' sizes.
 */
#include "daemon/base/memory.h"
#include "daemon/source/s3/bucket.h"
#include "daemon/source/store.h"

enum { WINDOW = WEB_MAX_TRANSFERS, SMALL_SIZE = 2 << 20 };

struct part {
    struct download download;
    struct bucket_subject subject;
    const struct source_file *file;
    struct delivery *delivery;
    bool skipped;
    bool at_front;
    bool accepted_gzip;
    uint64_t taken;
    struct region early; /* what came before its turn */
};

struct window {
    struct bucket *bucket;
    const struct source_plan *plan;
    struct delivery *delivery;
    struct web_session *session;
    size_t front;
    size_t next;
    struct part parts[WINDOW];
};

static bool start(struct download *download, struct error *err)
{
    struct part *part = (struct part *)download;
    struct text listed = text_of(strchr(part->file->stamp, ' ') + 1);
    struct text found = etag_core(download->found.etag);
    /* What the sink has been given cannot be taken back for this one file. */
    if ((part->at_front && part->taken > 0) ||
        (listed.size && found.size && !text_equal(listed, found)))
        return store_file_changed(part->file->name, err);
    part->taken = 0;
    return true;
}

/*
 * Google Cloud Storage inflates an object stored with Content-Encoding: gzip unless the request
 * accepts gzip, while other servers compress any object if it does. Either shows as a size that is
 * not the listed one, and the next attempt asks in the other way.
 */
static bool size_differs(const struct part *part, struct error *err)
{
    ((struct bucket *)part->download.remote)->accepts_gzip = !part->accepted_gzip;
    return store_file_changed(part->file->name, err);
}

static bool take_bytes(struct download *download, struct text bytes, struct error *err)
{
    struct part *part = (struct part *)download;
    if (bytes.size > part->file->size - part->taken)
        return size_differs(part, err);
    part->taken += bytes.size;
    if (part->at_front)
        return delivery_bytes(part->delivery, bytes, err);
    if (!region_reserve(&part->early, part->file->size, err))
        return false;
    memcpy(part->early.data + part->taken - bytes.size, bytes.data, bytes.size);
    return true;
}

static void widen(struct window *window)
{
    while (window->next < window->plan->count && window->next < window->front + WINDOW) {
        const struct source_file *file = &window->plan->files[window->next];
        if (window->next > window->front && file->size > SMALL_SIZE)
            return;
        struct part *part = &window->parts[window->next++ % WINDOW];
        *part = (struct part){
            .download = {.remote = &window->bucket->remote,
                         .subject = &part->subject,
                         .on_start = start,
                         .on_bytes = take_bytes,
                         .keeps_size = true},
            .subject = {.name = file->name},
            .file = file,
            .delivery = window->delivery,
            .accepted_gzip = window->bucket->accepts_gzip,
            .skipped = delivery_can_skip(window->delivery, file),
        };
        if (part->skipped || file->size == 0)
            part->download.state = DOWNLOAD_DONE;
    }
}

static bool explain_failure(const struct window *window, const struct part *part, struct error *err)
{
    *err = part->download.error;
    if (window->delivery->refused || window->delivery->enough || err->code == ERROR_SOURCE_CHANGED)
        return false;
    error_prepend(err, "%s%s%s", window->bucket->options->url,
                  text_ends_with(text_of(window->bucket->options->url), "/") ? "" : "/",
                  part->file->name);
    /* It was in the listing a moment ago. */
    if (err->code == ERROR_SOURCE_MISSING)
        err->code = ERROR_SOURCE_CHANGED;
    return false;
}

static bool await(struct window *window, const struct part *part, struct error *err)
{
    for (;;) {
        for (size_t i = window->front; i < window->next; i++)
            download_advance(&window->parts[i % WINDOW].download, window->session);
        if (part->download.state == DOWNLOAD_FAILED)
            return explain_failure(window, part, err);
        if (part->download.state != DOWNLOAD_RUNNING)
            return part->skipped || part->taken == part->file->size || size_differs(part, err);
        if (!web_session_step(window->session, err))
            return false;
    }
}

static bool deliver_front(struct window *window, struct error *err)
{
    struct part *part = &window->parts[window->front % WINDOW];
    if (part->download.state == DOWNLOAD_FAILED)
        return explain_failure(window, part, err);
    part->at_front = true;
    return delivery_open(window->delivery, part->file, err) &&
           delivery_bytes(window->delivery, (struct text){part->early.data, part->taken}, err) &&
           await(window, part, err) && delivery_close(window->delivery, err);
}

static void drop_front(struct window *window)
{
    struct part *part = &window->parts[window->front++ % WINDOW];
    download_free(&part->download);
    region_free(&part->early);
}

bool bucket_read(struct bucket *bucket, const struct source_plan *plan, struct delivery *delivery,
                 struct error *err)
{
    struct window window = {.bucket = bucket,
                            .plan = plan,
                            .delivery = delivery,
                            .session = web_session_take(bucket->cancelled, err)};
    bool ok = window.session != NULL;
    while (ok && window.front < plan->count) {
        widen(&window);
        ok = deliver_front(&window, err);
        drop_front(&window);
    }
    while (window.front < window.next)
        drop_front(&window);
    web_session_give_back(window.session);
    return ok;
}
