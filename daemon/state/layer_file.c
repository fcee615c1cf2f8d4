#include "daemon/state/layer_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "daemon/base/files.h"

/* The frame, the kind, the image's size and the salt. */
enum { TRAILER_SIZE = CHECKSUMMED_SIZE + 3 * 8 };

struct layer_trailer {
    uint64_t kind;
    uint64_t size; /* of the image */
    uint64_t salt;
};

static uint64_t file_size_for(uint64_t image_size)
{
    return layer_checksums_at(image_size) + image_block_count(image_size) * sizeof(uint32_t) +
           TRAILER_SIZE;
}

static bool fail_to_write(const char *folder, struct error *err)
{
    return error_set(err, ERROR_DISK, "cannot write a layer in %s: %s", folder, strerror(errno));
}

const char *layer_file_path(char out[PATH_MAX], const char *folder, struct digest digest)
{
    char hex[DIGEST_HEX_SIZE];
    return folder_path(out, folder, digest_hex(hex, digest), LAYER_SUFFIX);
}

bool layer_file_parse_name(struct text name, struct digest *digest)
{
    enum { DIGITS = DIGEST_HEX_SIZE - 1 };
    if (name.size != DIGITS + strlen(LAYER_SUFFIX) || !text_ends_with(name, LAYER_SUFFIX) ||
        strspn(name.data, "0123456789abcdef") != DIGITS)
        return false;
    char high[DIGITS / 2 + 1] = "";
    memcpy(high, name.data, DIGITS / 2);
    *digest = (struct digest){strtoull(high, NULL, 16), strtoull(name.data + DIGITS / 2, NULL, 16)};
    return true;
}

/* A write that cannot fit would fill the disk for everyone else, at every retry. */
static bool has_room(int fd, const char *folder, size_t size, struct error *err)
{
    struct statvfs disk;
    if (fstatvfs(fd, &disk) != 0 || disk.f_blocks == 0 || disk.f_bfree * disk.f_frsize >= size)
        return true;
    errno = ENOSPC;
    return fail_to_write(folder, err);
}

/* Writes the image, unless the file has it already, and each stride's checksums in their place. */
static bool write_blocks(int fd, struct layer *layer, bool has_image, struct digester *digester,
                         struct error *err)
{
    struct image_bytes *bytes = &layer->bytes;
    uint64_t checksums_at = layer_checksums_at(bytes->text.size);
    for (uint64_t done = 0; done < bytes->text.size; done += LAYER_STRIDE) {
        struct text stride = layer_stride(layer, done);
        uint32_t checksums[LAYER_STRIDE / CHECKED_BLOCK];
        size_t first = done / CHECKED_BLOCK;
        size_t count = image_block_count(stride.size);
        for (size_t i = 0; i < count; i++)
            checksums[i] = image_block_checksum(bytes->text, first + i, bytes->salt);
        if (!image_bytes_check(bytes, done, stride.size) || bytes->damaged)
            return error_set(err, ERROR_DISK, "a layer's file is damaged");
        digester_add(digester, stride);
        if ((!has_image && !file_write_at(fd, stride, done, err)) ||
            !file_write_at(fd, (struct text){(char *)checksums, count * sizeof checksums[0]},
                           checksums_at + first * sizeof checksums[0], err))
            return false;
        layer_end_stride(layer, stride);
    }
    return file_write_at(fd, (struct text){"\0\0\0", checksums_at - bytes->text.size},
                         bytes->text.size, err);
}

static bool digest_file(int fd, uint64_t from, uint64_t to, struct digester *digester)
{
    char bytes[1 << 16];
    for (ssize_t size; from < to; from += (uint64_t)size) {
        size = pread(fd, bytes, to - from < sizeof bytes ? to - from : sizeof bytes, (off_t)from);
        if (size <= 0)
            return false;
        digester_add(digester, (struct text){bytes, (size_t)size});
    }
    return true;
}

static bool write_trailer(int fd, const struct layer *layer, struct error *err)
{
    struct buffer trailer = {0};
    checksummed_begin(&trailer, LAYER_TRAILER);
    pack_number(&trailer, layer->kind);
    pack_number(&trailer, layer->bytes.text.size);
    pack_number(&trailer, layer->bytes.salt);
    bool written = checksummed_end(&trailer, err) &&
                   file_write_at(fd, buffer_text(&trailer),
                                 file_size_for(layer->bytes.text.size) - TRAILER_SIZE, err);
    buffer_free(&trailer);
    return written;
}

static bool write_file(int fd, const char *folder, struct layer *layer, bool has_image,
                       struct layer_identity *identity, struct error *err)
{
    uint64_t image_size = layer->bytes.text.size;
    uint64_t size = file_size_for(image_size);
    struct digester *digester = digester_create();
    if (!digester)
        return error_no_memory(err);
    bool written =
        has_room(fd, folder, has_image ? size - image_size : size, err) &&
        write_blocks(fd, layer, has_image, digester, err) && write_trailer(fd, layer, err) &&
        ((ftruncate(fd, (off_t)size) == 0 && digest_file(fd, image_size, size, digester)) ||
         fail_to_write(folder, err));
    *identity = (struct layer_identity){{digester_finish(digester), size}, layer->bytes.salt};
    digester_free(digester);
    return written;
}

static bool give_name(int fd, const char *folder, const char *temporary, struct digest digest,
                      struct error *err)
{
    const char *path = LAYER_PATH(folder, digest);
    if (fsync(fd) != 0 || rename(temporary, path) != 0)
        return fail_to_write(folder, err);
    return file_sync_parent(path, err);
}

bool layer_file_save(const char *folder, struct layer *layer, struct layer_identity *identity,
                     struct error *err)
{
    char *copy = NULL;
    int fd = layer->draft ? open(layer->draft, O_RDWR | O_CLOEXEC) : -1;
    if (fd < 0 && (fd = file_create_temporary(folder, &copy, err)) < 0)
        return false;
    bool saved = write_file(fd, folder, layer, !copy, identity, err) &&
                 give_name(fd, folder, copy ?: layer->draft, identity->name.digest, err) &&
                 (!layer->bytes.on_disk || layer_move_to_file(layer, fd, err));
    close(fd);
    if (copy && !saved)
        unlink(copy);
    free(copy);
    if (saved) {
        free(layer->draft);
        layer->draft = NULL;
    }
    return saved;
}

bool layer_file_move_out(const char *folder, struct layer *layer, const struct layer_name *name,
                         struct error *err)
{
    struct layer_identity nameless;
    char *path = NULL;
    int fd = name ? open(LAYER_PATH(folder, name->digest), O_RDONLY | O_CLOEXEC)
                  : file_create_temporary(folder, &path, err);
    if (fd < 0)
        return fail_to_write(folder, err);
    if (path)
        unlink(path);
    bool moved = (!path || write_file(fd, folder, layer, false, &nameless, err)) &&
                 layer_move_to_file(layer, fd, err);
    close(fd);
    free(path);
    return moved;
}

static enum stored decode_trailer(struct text bytes, uint64_t file_size, const char *path,
                                  struct layer_trailer *trailer, struct error *err)
{
    struct unpacker fields;
    enum stored stored = checksummed_open(bytes, LAYER_TRAILER, path, &fields, err);
    if (stored != STORED_WHOLE)
        return stored;
    trailer->kind = unpack_number(&fields);
    trailer->size = unpack_number(&fields);
    trailer->salt = unpack_number(&fields);
    if (!trailer->size || trailer->size > file_size || file_size_for(trailer->size) != file_size)
        return stored_damaged(path, err);
    return stored_by_kind(trailer->kind, path, err);
}

/* `fd` is what open() has just returned. */
static enum stored read_trailer(int fd, const char *path, uint64_t file_size,
                                struct layer_trailer *trailer, struct error *err)
{
    struct stat file;
    if (fd < 0 || fstat(fd, &file) != 0)
        return stored_by_errno(path, err);
    if ((uint64_t)file.st_size != file_size || file_size <= TRAILER_SIZE)
        return stored_damaged(path, err);
    char bytes[TRAILER_SIZE];
    ssize_t size = pread(fd, bytes, sizeof bytes, file.st_size - TRAILER_SIZE);
    if (size < 0)
        return stored_by_errno(path, err);
    return decode_trailer((struct text){bytes, (size_t)size}, file_size, path, trailer, err);
}

static struct layer *map_checked(int fd, const struct layer_trailer *trailer, struct error *err)
{
    struct layer *layer = layer_map((enum image_kind)trailer->kind, fd, trailer->size, err);
    if (!layer)
        return NULL;
    layer->bytes.salt = (uint32_t)trailer->salt;
    if (layer_move_to_file(layer, fd, err))
        return layer;
    layer_release(layer);
    return NULL;
}

enum stored layer_file_open(const char *folder, const struct layer_identity *identity,
                            struct layer **layer, struct error *err)
{
    const char *path = LAYER_PATH(folder, identity->name.digest);
    struct layer_trailer trailer = {0};
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    enum stored stored = read_trailer(fd, path, identity->name.size, &trailer, err);
    if (stored == STORED_WHOLE && trailer.salt != identity->salt)
        stored = stored_damaged(path, err);
    if (stored == STORED_WHOLE && !(*layer = map_checked(fd, &trailer, err)))
        stored = STORED_UNREADABLE;
    if (fd >= 0)
        close(fd);
    return stored;
}

static bool refuse(struct layer_name name, enum stored stored, struct error *err)
{
    char hex[DIGEST_HEX_SIZE];
    return error_set(err, ERROR_BAD_DATA, "the layer %s %s", digest_hex(hex, name.digest),
                     stored == STORED_NEWER ? "is from a newer lookupd"
                                            : "is damaged: it does not match its checksums");
}

static bool check_whole(int fd, const char *path, struct layer_identity *identity,
                        struct error *err)
{
    struct layer_name name = identity->name;
    struct layer_trailer trailer = {0};
    enum stored stored = read_trailer(fd, path, name.size, &trailer, err);
    if (stored != STORED_WHOLE)
        return stored != STORED_UNREADABLE && refuse(name, stored, err);
    identity->salt = (uint32_t)trailer.salt;
    struct digester *digester = digester_create();
    if (!digester)
        return error_no_memory(err);
    bool matches = digest_file(fd, 0, name.size, digester) &&
                   digest_equal(digester_finish(digester), name.digest);
    digester_free(digester);
    return matches || refuse(name, STORED_DAMAGED, err);
}

bool layer_file_adopt(const char *folder, const char *path, struct layer_identity *identity,
                      struct error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool adopted = check_whole(fd, path, identity, err) &&
                   give_name(fd, folder, path, identity->name.digest, err);
    if (fd >= 0)
        close(fd);
    return adopted;
}

struct layer *layer_of_file_bytes(struct region *region, struct layer_name name, struct error *err)
{
    struct layer_trailer trailer = {0};
    enum stored stored = STORED_DAMAGED;
    if (name.size > TRAILER_SIZE &&
        digest_equal(digest_of((struct text){region->data, name.size}), name.digest))
        stored =
            decode_trailer((struct text){region->data + name.size - TRAILER_SIZE, TRAILER_SIZE},
                           name.size, "", &trailer, err);
    if (stored != STORED_WHOLE) {
        region_free(region);
        refuse(name, stored, err);
        return NULL;
    }
    /* With its salt, saving it gives the same file again. */
    struct layer *layer = layer_of_region((enum image_kind)trailer.kind, region, trailer.size, err);
    if (layer) {
        layer->bytes.salt = (uint32_t)trailer.salt;
        layer->origin = name.digest;
    }
    return layer;
}
