#include "daemon/base/checksummed.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>

#include "daemon/base/files.h"

enum { DIGEST_SIZE = 16, GREATEST_FILE = 1 << 30 };

void checksummed_begin(struct buffer *out, const struct file_type *type)
{
    buffer_append(out, type->magic, sizeof type->magic);
    pack_number(out, type->format);
}

void pack_number(struct buffer *out, uint64_t number)
{
    uint64_t stored = htole64(number);
    buffer_append(out, &stored, sizeof stored);
}

void pack_text(struct buffer *out, struct text text)
{
    pack_number(out, text.size);
    buffer_append_text(out, text);
}

void pack_digest(struct buffer *out, struct digest digest)
{
    pack_number(out, digest.high);
    pack_number(out, digest.low);
}

bool checksummed_end(struct buffer *out, struct error *err)
{
    pack_digest(out, digest_of(buffer_text(out)));
    return !out->failed || error_no_memory(err);
}

bool checksummed_write(struct buffer *out, const char *path, struct error *err)
{
    bool written = checksummed_end(out, err) && file_replace(path, buffer_text(out), err);
    buffer_free(out);
    return written;
}

static struct text take_bytes(struct unpacker *fields, uint64_t size)
{
    if (size > fields->rest.size) {
        fields->overrun = true;
        return TEXT("");
    }
    struct text taken = {fields->rest.data, size};
    fields->rest = (struct text){taken.data + size, fields->rest.size - size};
    return taken;
}

uint64_t unpack_number(struct unpacker *fields)
{
    uint64_t stored = 0;
    struct text bytes = take_bytes(fields, sizeof stored);
    memcpy(&stored, bytes.data, bytes.size);
    return le64toh(stored);
}

struct text unpack_text(struct unpacker *fields)
{
    return take_bytes(fields, unpack_number(fields));
}

struct digest unpack_digest(struct unpacker *fields)
{
    uint64_t high = unpack_number(fields);
    return (struct digest){high, unpack_number(fields)};
}

enum stored stored_damaged(const char *path, struct error *err)
{
    error_format(err, ERROR_DISK, "%s is damaged", path);
    return STORED_DAMAGED;
}

enum stored stored_by_errno(const char *path, struct error *err)
{
    int cause = errno;
    error_format(err, cause == ENOMEM ? ERROR_OUT_OF_MEMORY : ERROR_DISK, "cannot read %s: %s",
                 path, strerror(cause));
    return cause == ENOENT || cause == ENOTDIR ? STORED_ABSENT : STORED_UNREADABLE;
}

enum stored checksummed_open(struct text bytes, const struct file_type *type, const char *path,
                             struct unpacker *fields, struct error *err)
{
    if (bytes.size < CHECKSUMMED_SIZE || memcmp(bytes.data, type->magic, sizeof type->magic) != 0)
        return stored_damaged(path, err);
    struct text covered = {bytes.data, bytes.size - DIGEST_SIZE};
    struct unpacker ending = {.rest = {covered.data + covered.size, DIGEST_SIZE}};
    if (!digest_equal(unpack_digest(&ending), digest_of(covered)))
        return stored_damaged(path, err);

    *fields = (struct unpacker){.rest = covered};
    take_bytes(fields, sizeof type->magic);
    fields->format = unpack_number(fields);
    if (fields->format <= type->format)
        return STORED_WHOLE;
    error_format(err, ERROR_DISK,
                 "%s is in format %" PRIu64 ", from a newer lookupd, and is left as it is; run "
                 "that release, or give this one another state_dir",
                 path, fields->format);
    return STORED_NEWER;
}

enum stored checksummed_read(const char *path, const struct file_type *type, struct buffer *bytes,
                             struct unpacker *fields, struct error *err)
{
    if (!file_read(path, GREATEST_FILE, bytes, err))
        return stored_by_errno(path, err);
    return checksummed_open(buffer_text(bytes), type, path, fields, err);
}
