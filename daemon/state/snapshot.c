#include "daemon/state/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/base/files.h"

enum {
    /* The frame, the id as a text, the kind, the image's size and its checksum. */
    TRAILER_SIZE = CHECKSUMMED_SIZE + (8 + VERSION_ID_SIZE - 1) + 8 + 8 + 16,
    LARGEST_LIST = 4096, /* in any format, so that a later one is known for what it is */
};

bool snapshot_write(const char *folder, const char *id, const struct snapshot *snapshot,
                    struct error *err)
{
    struct buffer out = {0};
    checksummed_begin(&out, SNAPSHOT_FILE);
    pack_text(&out, text_of(id));
    pack_number(&out, snapshot->kind);
    pack_number(&out, snapshot->bytes);
    for (size_t i = 0; i < snapshot->count; i++) {
        pack_digest(&out, snapshot->layers[i].name.digest);
        pack_number(&out, snapshot->layers[i].name.size);
        pack_number(&out, snapshot->layers[i].salt);
    }
    return checksummed_write(&out, SNAPSHOT_PATH(folder, id), err);
}

static bool take_layers(struct unpacker *fields, struct snapshot *snapshot)
{
    while (fields->rest.size && !fields->overrun && snapshot->count < MOST_LAYERS) {
        struct layer_identity *layer = &snapshot->layers[snapshot->count++];
        layer->name.digest = unpack_digest(fields);
        layer->name.size = unpack_number(fields);
        layer->salt = (uint32_t)unpack_number(fields);
    }
    return snapshot->count && !fields->rest.size && !fields->overrun;
}

/* `end` is the whole file if that is small. */
static enum stored decode(struct text end, uint64_t file_size, const char *path, const char *id,
                          struct snapshot *snapshot, struct error *err)
{
    struct unpacker fields;
    enum stored stored = checksummed_open(end, SNAPSHOT_FILE, path, &fields, err);
    if (stored == STORED_DAMAGED && end.size > TRAILER_SIZE)
        stored = checksummed_open((struct text){end.data + end.size - TRAILER_SIZE, TRAILER_SIZE},
                                  SNAPSHOT_FILE, path, &fields, err);
    if (stored != STORED_WHOLE)
        return stored;
    bool makes_sense = text_is(unpack_text(&fields), id);
    snapshot->kind = unpack_number(&fields);
    snapshot->bytes = unpack_number(&fields);
    if (fields.format >= FIRST_LAYERED_FORMAT) {
        makes_sense &= take_layers(&fields, snapshot);
    } else {
        snapshot->checksum = unpack_digest(&fields);
        makes_sense &= snapshot->bytes && snapshot->bytes == file_size - TRAILER_SIZE;
    }
    return makes_sense ? stored_by_kind(snapshot->kind, path, err) : stored_damaged(path, err);
}

enum stored snapshot_read(const char *folder, const char *id, struct snapshot *snapshot,
                          struct error *err)
{
    const char *path = SNAPSHOT_PATH(folder, id);
    char end[LARGEST_LIST];
    struct stat file = {0};
    ssize_t size = -1;
    *snapshot = (struct snapshot){0};
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && fstat(fd, &file) == 0)
        size = pread(fd, end, sizeof end,
                     file.st_size > LARGEST_LIST ? file.st_size - LARGEST_LIST : 0);
    enum stored stored = size < 0 ? stored_by_errno(path, err)
                                  : decode((struct text){end, (size_t)size}, (uint64_t)file.st_size,
                                           path, id, snapshot, err);
    if (fd >= 0)
        close(fd);
    return stored;
}

enum stored snapshot_open_image(const char *folder, const char *id, const struct snapshot *snapshot,
                                struct layer **layer, struct error *err)
{
    const char *path = SNAPSHOT_PATH(folder, id);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return stored_by_errno(path, err);
    *layer = layer_map((enum image_kind)snapshot->kind, fd, snapshot->bytes, err);
    close(fd);
    struct digest checksum;
    bool is_read = *layer && layer_compute_checksums(*layer, &checksum, err);
    if (is_read && digest_equal(checksum, snapshot->checksum))
        return STORED_WHOLE;
    layer_release(*layer);
    *layer = NULL;
    return is_read ? stored_damaged(path, err) : STORED_UNREADABLE;
}

bool snapshot_remove(const char *folder, const char *id, struct error *err)
{
    return state_file_remove(SNAPSHOT_PATH(folder, id), err);
}
