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
                     const struct image_memory *memory, struct error *err)
{
    struct digest checksum;
    if (!image_memory_checksum(memory, &checksum, err))
        return false;
    struct buffer trailer = {0};
    checksummed_begin(&trailer, SNAPSHOT_TRAILER);
    pack_text(&trailer, text_of(id));
    pack_number(&trailer, memory->kind);
    pack_number(&trailer, memory->bytes.size);
    pack_digest(&trailer, checksum);
    bool written = checksummed_end(&trailer, err) &&
                   file_write_at(fd, buffer_text(&trailer), memory->bytes.size, err);
    buffer_free(&trailer);
    if (!written)
        return false;
    if (ftruncate(fd, (off_t)(memory->bytes.size + TRAILER_SIZE)) != 0 || fsync(fd) != 0 ||
        rename(draft, path) != 0)
        return fail_to("write", path, err);
    return true;
}

static bool save_draft(const char *path, const char *id, struct image_memory *memory,
                       struct error *err)
{
    int fd = open(memory->draft, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_to("write", memory->draft, err);
    bool saved = complete(fd, memory->draft, path, id, memory, err);
    close(fd);
    if (saved) {
        free(memory->draft);
        memory->draft = NULL;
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
                      const struct image_memory *memory, struct error *err)
{
    char *draft = NULL;
    int fd = image_draft_create(folder, &draft, err);
    if (fd < 0)
        return false;
    bool saved = has_room(fd, path, memory->bytes.size, err) &&
                 file_write_at(fd, memory->bytes, 0, err) &&
                 complete(fd, draft, path, id, memory, err);
    close(fd);
    if (!saved)
        unlink(draft);
    free(draft);
    return saved;
}

bool snapshot_save(const char *folder, const char *id, struct image_memory *memory,
                   struct error *err)
{
    const char *path = SNAPSHOT_PATH(folder, id);
    bool saved = memory->draft ? save_draft(path, id, memory, err)
                               : save_copy(folder, path, id, memory, err);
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
                               bool resident, struct image_memory *memory, struct error *err)
{
    struct digest checksum;
    memory->kind = (enum image_kind)trailer->kind;
    if (!image_memory_map(memory, fd, trailer->size, resident, err) ||
        !image_memory_checksum(memory, &checksum, err))
        return STORED_UNREADABLE;
    if (!digest_equal(checksum, trailer->checksum))
        return stored_damaged(path, err);
    if (image_memory_open(memory, err))
        return STORED_WHOLE;
    return err->code == ERROR_OUT_OF_MEMORY ? STORED_UNREADABLE : from_newer_release(path, err);
}

enum stored snapshot_open(const char *folder, const char *id, bool resident,
                          struct image_memory *memory, struct error *err)
{
    const char *path = SNAPSHOT_PATH(folder, id);
    struct snapshot_trailer trailer = {0};
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    enum stored stored = read_trailer(fd, path, id, &trailer, err);
    if (stored == STORED_WHOLE)
        stored = map_checked(fd, path, &trailer, resident, memory, err);
    if (fd >= 0)
        close(fd);
    if (stored != STORED_WHOLE)
        image_memory_free(memory);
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
