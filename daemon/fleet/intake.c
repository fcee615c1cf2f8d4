#include "daemon/fleet/intake.h"

#include <stdlib.h>
#include <unistd.h>

#include "daemon/base/files.h"
#include "proto/image/segments/segment_image.h"
#include "proto/timestamp.h"

struct layer_download {
    struct place_sink sink;
    struct layer_name name;
    struct build_progress *progress;
    uint64_t done_before; /* of the progress */
    int fd;               /* or -1, for `region` */
    struct region region;
    uint64_t size;
};

static bool refuse_size(struct error *err)
{
    return error_set(err, ERROR_BAD_DATA, "it has the wrong size");
}

static bool take_bytes(struct place_sink *sink, struct text bytes, uint64_t offset,
                       struct error *err)
{
    struct layer_download *download = (struct layer_download *)sink;
    download->size = offset + bytes.size;
    download->progress->bytes_done = download->done_before + download->size;
    if (download->size > download->name.size)
        return refuse_size(err);
    if (download->fd >= 0)
        return file_write_at(download->fd, bytes, offset, err);
    memcpy(download->region.data + offset, bytes.data, bytes.size);
    return true;
}

static bool receive(const struct intake *intake, struct layer_download *download, struct error *err)
{
    return place_get(intake->place, place_name_of_layer(download->name.digest).text,
                     &download->sink, err) &&
           (download->size == download->name.size || refuse_size(err));
}

static struct layer *download_to_file(const struct intake *intake, struct layer_download download,
                                      struct error *err)
{
    const char *folder = versions_folder(intake->versions, err);
    char *path = NULL;
    if (!folder || (download.fd = file_create_temporary(folder, &path, err)) < 0) {
        err->code = ERROR_DISK;
        return NULL;
    }
    bool received = receive(intake, &download, err);
    close(download.fd);
    if (!received)
        unlink(path);
    struct layer *layer =
        received ? versions_adopt_layer(intake->versions, path, download.name, err) : NULL;
    free(path);
    return layer;
}

static struct layer *download_to_memory(const struct intake *intake, struct layer_download download,
                                        struct error *err)
{
    if (region_reserve(&download.region, download.name.size, err) &&
        receive(intake, &download, err))
        return layer_of_file_bytes(&download.region, download.name, err);
    region_free(&download.region);
    return NULL;
}

static bool check_image(struct layer *layer, enum image_kind kind, struct error *err)
{
    if (layer->kind != kind)
        return error_set(err, ERROR_BAD_DATA, "it belongs to another kind of table");
    if (kind == KIND_ROWS)
        return row_image_check(layer->bytes.text, err);
    struct image *image = segment_image_open(&layer->bytes, err);
    bool ok = image && segment_image_check(segment_image_of(image), err);
    if (image)
        image->ops->close(image);
    return ok;
}

/*
 * A layer that is to serve from memory goes straight there, which takes a fraction of the processor
 * time, and is saved after its first answers. Others go to disk. If memory or the disk fails, the
 * other is tried, where the table allows it.
 */
static struct layer *download_somewhere(const struct intake *intake, enum image_kind kind,
                                        struct layer_download download, struct error *err)
{
    bool suits_memory = intake->residence == RESIDENCE_MEMORY && kind == KIND_ROWS;
    struct error cause = {0};
    if (suits_memory && !intake->is_for_history) {
        struct layer *layer = download_to_memory(intake, download, err);
        if (layer || err->code != ERROR_OUT_OF_MEMORY)
            return layer;
        cause = *err;
    }
    struct layer *layer = download_to_file(intake, download, err);
    if (layer || err->code != ERROR_DISK)
        return layer;
    if (suits_memory && intake->is_for_history)
        return download_to_memory(intake, download, err);
    if (suits_memory)
        *err = cause;
    else
        error_prepend(err, "this table serves from the state directory");
    return NULL;
}

static struct layer *download_layer(const struct intake *intake, enum image_kind kind,
                                    struct layer_name name, struct build_progress *progress,
                                    struct error *err)
{
    const char *url = intake->place->options.url;
    struct place_name file = place_name_of_layer(name.digest);
    struct layer_download download = {{take_bytes}, name, progress, progress->bytes_done, .fd = -1};
    struct layer *layer = download_somewhere(intake, kind, download, err);
    if (!layer && err->code == ERROR_BAD_DATA)
        error_format(err, ERROR_BAD_DATA,
                     "%s%s cannot be used (%s); if it is damaged, delete it, and the publisher "
                     "writes it again",
                     url, file.text, err->message);
    if (!layer)
        return NULL;
    if (!check_image(layer, kind, err)) {
        error_prepend(err, "%s%s", url, file.text);
        layer_release(layer);
        return NULL;
    }
    layer_end_stride(layer, layer->bytes.text);
    progress->files_done++;
    return layer;
}

static struct layer *find_layer(const struct intake *intake, struct layer_name name)
{
    for (size_t i = 0; i < intake->spare.count; i++)
        if (digest_equal(intake->spare_names[i], name.digest))
            return layer_hold(intake->spare.layers[i]);
    return versions_find_layer(intake->versions, name, &(struct error){0});
}

void intake_forget(struct intake *intake)
{
    stack_free(&intake->spare);
}

/* Leaves all layers that it has in `spare`, so the version is whole if none is missing. */
static bool gather(struct intake *intake, const struct kept_version *version,
                   struct build_progress *progress, struct error *err)
{
    struct layer *layers[MOST_LAYERS] = {0};
    progress->files = progress->files_done = progress->bytes = progress->bytes_done = 0;
    for (size_t i = 0; i < version->layer_count; i++) {
        layers[i] = find_layer(intake, version->layers[i]);
        progress->files += !layers[i];
        progress->bytes += layers[i] ? 0 : version->layers[i].size;
    }
    intake_forget(intake);
    progress->began_at = progress->files ? monotonic_ms() : 0;
    bool ok = true;
    for (size_t i = 0; i < version->layer_count; i++) {
        if (ok && !layers[i])
            layers[i] = download_layer(intake, version->kind, version->layers[i], progress, err);
        ok = ok && layers[i];
        intake->spare_names[intake->spare.count] = version->layers[i].digest;
        stack_push(&intake->spare, layers[i]);
    }
    return ok;
}

bool intake_run(struct intake *intake, const struct kept_version *version,
                struct build_progress *progress, struct layer_stack *stack, struct error *err)
{
    if (!gather(intake, version, progress, err)) {
        if (err->code == ERROR_OUT_OF_MEMORY)
            intake_forget(intake);
        return false;
    }
    *stack = intake->spare;
    intake->spare = (struct layer_stack){0};
    bool is_one_kind = true;
    for (size_t i = 0; i < stack->count; i++)
        is_one_kind &= stack->layers[i]->kind == version->kind;
    if ((is_one_kind || error_set(err, ERROR_BAD_DATA, "its layers are of different kinds")) &&
        stack_open(stack, err))
        return true;
    stack_free(stack);
    return false;
}
