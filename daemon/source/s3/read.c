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

enum { WINDOW = WEB_MAX_TRANSFERS, SMALL_SIZE = 2 << 20 };

struct window_object {
    struct download download;
    struct bucket_subject subject;
    const struct source_file *file;
    struct delivery *delivery;
    bool skipped;
    bool at_front;
    bool accepted_gzip;
    uint64_t taken;
    struct region early; /* the bytes that arrived before it reached the front */
};

struct download_window {
    struct s3_bucket *bucket;
    const struct source_plan *plan;
    struct delivery *delivery;
    struct web_session *session;
    size_t front;
    size_t next;
    struct window_object objects[WINDOW];
};

static bool start(struct download *download, struct error *err)
{
    struct window_object *object = (struct window_object *)download;
    struct text listed = text_of(strchr(object->file->stamp, ' ') + 1);
    struct text found = etag_core(download->found.etag);
    /* What the sink has been given cannot be taken back for this one file. */
    if ((object->at_front && object->taken > 0) ||
        (listed.size && found.size && !text_equal(listed, found)))
        return file_source_changed(object->file->name, err);
    object->taken = 0;
    return true;
}

/*
 * Google Cloud Storage inflates an object stored with Content-Encoding: gzip unless the request
 * accepts gzip, while other servers compress any object if it does. Either shows as a size that is
 * not the listed one, and the next attempt asks in the other way.
 */
static bool size_differs(const struct window_object *object, struct error *err)
{
    CONTAINER_OF(object->download.remote, struct s3_bucket, remote)->accepts_gzip =
        !object->accepted_gzip;
    return file_source_changed(object->file->name, err);
}

static bool take_bytes(struct download *download, struct text bytes, struct error *err)
{
    struct window_object *object = (struct window_object *)download;
    if (bytes.size > object->file->size - object->taken)
        return size_differs(object, err);
    object->taken += bytes.size;
    if (object->at_front)
        return delivery_bytes(object->delivery, bytes, err);
    if (!region_reserve(&object->early, object->file->size, err))
        return false;
    memcpy(object->early.data + object->taken - bytes.size, bytes.data, bytes.size);
    return true;
}

static void widen(struct download_window *window)
{
    while (window->next < window->plan->count && window->next < window->front + WINDOW) {
        const struct source_file *file = &window->plan->files[window->next];
        if (window->next > window->front && file->size > SMALL_SIZE)
            return;
        struct window_object *object = &window->objects[window->next++ % WINDOW];
        *object = (struct window_object){
            .download = {.remote = &window->bucket->remote,
                         .subject = &object->subject,
                         .on_start = start,
                         .on_bytes = take_bytes,
                         .keeps_size = true},
            .subject = {.name = file->name},
            .file = file,
            .delivery = window->delivery,
            .accepted_gzip = window->bucket->accepts_gzip,
            .skipped = delivery_can_skip(window->delivery, file),
        };
        if (object->skipped || file->size == 0)
            object->download.state = DOWNLOAD_DONE;
    }
}

static bool explain_failure(const struct download_window *window,
                            const struct window_object *object, struct error *err)
{
    *err = object->download.error;
    if (window->delivery->refused || window->delivery->enough || err->code == ERROR_SOURCE_CHANGED)
        return false;
    error_prepend(err, "%s%s%s", window->bucket->options->url,
                  text_ends_with(text_of(window->bucket->options->url), "/") ? "" : "/",
                  object->file->name);
    /* It was in the listing a moment ago, so the prefix has changed. */
    if (err->code == ERROR_SOURCE_MISSING)
        err->code = ERROR_SOURCE_CHANGED;
    return false;
}

static bool await(struct download_window *window, const struct window_object *object,
                  struct error *err)
{
    for (;;) {
        for (size_t i = window->front; i < window->next; i++)
            download_advance(&window->objects[i % WINDOW].download, window->session);
        if (object->download.state == DOWNLOAD_FAILED)
            return explain_failure(window, object, err);
        if (object->download.state != DOWNLOAD_RUNNING)
            return object->skipped || object->taken == object->file->size ||
                   size_differs(object, err);
        if (!web_session_step(window->session, err))
            return false;
    }
}

static bool deliver_front(struct download_window *window, struct error *err)
{
    struct window_object *object = &window->objects[window->front % WINDOW];
    if (object->download.state == DOWNLOAD_FAILED)
        return explain_failure(window, object, err);
    object->at_front = true;
    return delivery_open(window->delivery, object->file, err) &&
           delivery_bytes(window->delivery, (struct text){object->early.data, object->taken},
                          err) &&
           await(window, object, err) && delivery_close(window->delivery, err);
}

static void drop_front(struct download_window *window)
{
    struct window_object *object = &window->objects[window->front++ % WINDOW];
    download_free(&object->download);
    region_free(&object->early);
}

bool bucket_read(struct file_source *files, const struct source_plan *plan,
                 struct delivery *delivery, struct error *err)
{
    struct download_window window = {.bucket = (struct s3_bucket *)files,
                                     .plan = plan,
                                     .delivery = delivery,
                                     .session =
                                         web_session_acquire(delivery->fetch->cancelled, err)};
    bool ok = window.session != NULL;
    while (ok && window.front < plan->count) {
        widen(&window);
        ok = deliver_front(&window, err);
        drop_front(&window);
    }
    while (window.front < window.next)
        drop_front(&window);
    web_session_release(window.session);
    return ok;
}
