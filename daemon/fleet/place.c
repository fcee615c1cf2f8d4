#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/fleet/place_driver.h"
#include "daemon/runtime/thread_pool.h"
#include "daemon/source/confine.h"

enum { LARGEST_SMALL_FILE = 64 << 10 };

struct place *place_open(const struct source_options *options, struct error *err)
{
    const struct place_driver *driver =
        options->url[0] == '/' ? &folder_place_driver : &s3_place_driver;
    struct place *place = confine_source(options, err) ? allocate(driver->size, err) : NULL;
    if (!place)
        return NULL;
    *place = (struct place){.driver = driver, .options = *options};
    if (!driver->open || driver->open(place, err))
        return place;
    free(place);
    return NULL;
}

void place_close(struct place *place)
{
    free(place);
}

bool place_begin(struct place *place, const struct fetch *fetch, struct error *err)
{
    task_begin_wait();
    place->cancelled = fetch->cancelled;
    return !place->driver->begin || place->driver->begin(place, fetch, err);
}

void place_end(struct place *place)
{
    if (place->driver->end)
        place->driver->end(place);
    task_end_wait();
}

static bool blame(const struct place *place, const char *action, const char *name,
                  struct error *err)
{
    return error_wrap(err, "cannot %s %s%s", action, place->options.url, name);
}

bool place_get(struct place *place, const char *name, struct place_sink *sink, struct error *err)
{
    return place->driver->get(place, name, sink, NULL, err) || blame(place, "read", name, err);
}

struct small_file {
    struct place_sink sink;
    struct buffer *contents;
};

static bool take_small(struct place_sink *sink, struct text bytes, uint64_t offset,
                       struct error *err)
{
    struct buffer *contents = ((struct small_file *)sink)->contents;
    if (offset + bytes.size > LARGEST_SMALL_FILE)
        return error_set(err, ERROR_BAD_DATA, "it is too large to be a file of lookupd's");
    contents->size = offset;
    buffer_append_text(contents, bytes);
    return !contents->failed || error_no_memory(err);
}

bool place_read(struct place *place, const char *name, struct buffer *contents,
                struct place_tag *tag, struct error *err)
{
    struct small_file file = {{take_small}, contents};
    return place->driver->get(place, name, &file.sink, tag, err) || blame(place, "read", name, err);
}

bool place_write(struct place *place, const char *name, struct text contents,
                 const struct place_tag *expected, struct error *err)
{
    return place->driver->write(place, name, contents, expected, err) ||
           blame(place, "write", name, err);
}

bool upload_next(struct upload *upload, size_t most, struct text *part, struct error *err)
{
    uint64_t left = upload->size - upload->offset;
    size_t size = left < most ? left : most;
    if (!region_reserve(&upload->part, size, err))
        return false;
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(upload->fd, upload->part.data + done, size - done,
                            (off_t)(upload->offset + done));
        if (got > 0)
            done += (size_t)got;
        else if (got == 0 || errno != EINTR)
            return error_set(err, ERROR_DISK, "its copy in the state directory cannot be read: %s",
                             got ? strerror(errno) : "it is cut short");
    }
    *part = (struct text){upload->part.data, size};
    digester_add(upload->digester, *part);
    upload->offset += size;
    return size < left || digest_equal(digester_finish(upload->digester), upload->digest) ||
           error_set(err, ERROR_DISK, "its copy in the state directory is damaged");
}

bool place_put(struct place *place, const char *name, int fd, uint64_t size, struct digest digest,
               struct error *err)
{
    struct upload upload = {fd, size, digest, .digester = digester_create()};
    bool ok =
        (upload.digester || error_no_memory(err)) && place->driver->put(place, name, &upload, err);
    digester_free(upload.digester);
    region_free(&upload.part);
    return ok || blame(place, "write", name, err);
}

bool place_list(struct place *place, const char *folder, place_visitor *visit, void *context,
                struct error *err)
{
    return place->driver->list(place, folder, visit, context, err);
}

bool place_delete(struct place *place, const char *name, struct error *err)
{
    return place->driver->delete (place, name, err) || blame(place, "delete", name, err);
}
