#include "daemon/state/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "daemon/base/files.h"

/* The frame, the id as a text, the kind, the image's size and its checksum. */
enum { TRAILER_SIZE = CHECKSUMMED_SIZE + (8 + VERSION_ID_SIZE - 1) + 8 + 8 + 16 };

#define SNAPSHOT_PATH(folder, id) folder_path((char[PATH_MAX]){0}, folder, id, SNAPSHOT_SUFFIX)

static bool fail_to(const char *action, const char *path, struct error *err)
{
    return error_set(err, ERROR_DISK, "cannot %s %s: %s", action, path, strerror(errno));
}

/* Adds the trailer to a file that holds the image, and gives the file its name. */
static bool complete(int fd, const char *draft, const char *path, const char *id,
                     const struct layer *layer, struct error *err)
{
    struct digest checksum;
    if (!layer_checksum(layer, &checksum, err))
        return false;
    struct buffer trailer = {0};
    checksummed_begin(&trailer, SNAPSHOT_TRAILER);
    pack_text(&trailer, text_of(id));
    pack_number(&trailer, layer->kind);
    pack_number(&trailer, layer->bytes.text.size);
    pack_digest(&trailer, checksum);
    bool written = checksummed_end(&trailer, err) &&
                   file_write_at(fd, buffer_text(&trailer), layer->bytes.text.size, err);
    buffer_free(&trailer);
    if (!written)
        return false;
    if (ftruncate(fd, (off_t)(layer->bytes.text.size + TRAILER_SIZE)) != 0 || fsync(fd) != 0 ||
        rename(draft, path) != 0)
        return fail_to("write", path, err);
    return true;
}

static bool save_draft(const char *path, const char *id, struct layer *layer, struct error *err)
{
    int fd = open(layer->draft, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_to("write", layer->draft, err);
    bool saved = complete(fd, layer->draft, path, id, layer, err);
    close(fd);
    if (saved) {
        free(layer->draft);
        layer->draft = NULL;
    }
    return saved;
}

/* A write that cannot fit would fill the disk for everyone else, at every retry. */
static bool has_room(int fd, const char *path, size_t size, struct error *err)
{
    struct statvfs disk;
    if (fstatvfs(fd, &disk) != 0 || disk.f_blocks == 0 || disk.f_bfree * disk.f_frsize >= size)
        return true;
    errno = ENOSPC;
    return fail_to("write", path, err);
}

static bool save_copy(const char *folder, const char *path, const char *id,
                      const struct layer *layer, struct error *err)
{
    char *draft = NULL;
    int fd = file_create_temporary(folder, &draft, err);
    if (fd < 0)
        return false;
    bool saved = has_room(fd, path, layer->bytes.text.size, err) &&
                 file_write_at(fd, layer->bytes.text, 0, err) &&
                 complete(fd, draft, path, id, layer, err);
    close(fd);
    if (!saved)
        unlink(draft);
    free(draft);
    return saved;
}

bool snapshot_save(const char *folder, const char *id, struct layer *layer, struct error *err)
{
    const char *path = SNAPSHOT_PATH(folder, id);
    bool saved =
        layer->draft ? save_draft(path, id, layer, err) : save_copy(folder, path, id, layer, err);
    return saved && file_sync_parent(path, err);
}

/* For an intact file that this release cannot open; `err` says why. */
static enum stored from_newer_release(const char *path, struct error *err)
{
    error_prepend(err, "%s is from a newer lookupd, and is left as it is", path);
    return STORED_NEWER;
}

/* `fd` is what open() has just returned. */
static enum stored read_trailer(int fd, const char *path, const char *id,
                                struct snapshot_trailer *trailer, struct error *err)
{
    struct stat file;
    if (fd < 0 || fstat(fd, &file) != 0)
        return stored_by_errno(path, err);
    if (file.st_size <= TRAILER_SIZE)
        return stored_damaged(path, err);
    char bytes[TRAILER_SIZE];
    ssize_t size = pread(fd, bytes, sizeof bytes, file.st_size - TRAILER_SIZE);
    if (size < 0)
        return stored_by_errno(path, err);

    struct unpacker fields;
    enum stored stored =
        checksummed_open((struct text){bytes, (size_t)size}, SNAPSHOT_TRAILER, path, &fields, err);
    if (stored != STORED_WHOLE)
        return stored;
    bool is_named_right = text_is(unpack_text(&fields), id);
    trailer->kind = unpack_number(&fields);
    trailer->size = unpack_number(&fields);
    trailer->checksum = unpack_digest(&fields);
    if (!is_named_right || trailer->size != (uint64_t)file.st_size - TRAILER_SIZE)
        return stored_damaged(path, err);
    if (trailer->kind < KIND_COUNT)
        return STORED_WHOLE;
    error_format(err, ERROR_DISK, "it holds an unknown kind of table");
    return from_newer_release(path, err);
}

static enum stored map_checked(int fd, const char *path, const struct snapshot_trailer *trailer,
                               bool resident, struct layer_stack *stack, struct error *err)
{
    struct digest checksum;
    if (!stack_push(stack,
                    layer_map((enum image_kind)trailer->kind, fd, trailer->size, resident, err)) ||
        !layer_checksum(stack->layers[0], &checksum, err))
        return STORED_UNREADABLE;
    if (!digest_equal(checksum, trailer->checksum))
        return stored_damaged(path, err);
    if (stack_open(stack, err))
        return STORED_WHOLE;
    return err->code == ERROR_OUT_OF_MEMORY ? STORED_UNREADABLE : from_newer_release(path, err);
}

enum stored snapshot_open(const char *folder, const char *id, bool resident,
                          struct layer_stack *stack, struct error *err)
{
    const char *path = SNAPSHOT_PATH(folder, id);
    struct snapshot_trailer trailer = {0};
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    enum stored stored = read_trailer(fd, path, id, &trailer, err);
    if (stored == STORED_WHOLE)
        stored = map_checked(fd, path, &trailer, resident, stack, err);
    if (fd >= 0)
        close(fd);
    if (stored != STORED_WHOLE)
        stack_free(stack);
    return stored;
}

enum stored snapshot_probe(const char *folder, const char *id, struct snapshot_trailer *trailer)
{
    const char *path = SNAPSHOT_PATH(folder, id);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    enum stored stored = read_trailer(fd, path, id, trailer, &(struct error){0});
    if (fd >= 0)
        close(fd);
    return stored;
}

bool snapshot_exists(const char *folder, const char *id)
{
    return access(SNAPSHOT_PATH(folder, id), F_OK) == 0;
}

bool snapshot_remove(const char *folder, const char *id, struct error *err)
{
    const char *path = SNAPSHOT_PATH(folder, id);
    return unlink(path) == 0 || errno == ENOENT || fail_to("remove", path, err);
}
