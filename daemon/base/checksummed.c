#include "daemon/base/checksummed.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>

#include "daemon/base/files.h"

enum { DIGEST_SIZE = 16, MAX_FILE_SIZE = 1 << 30 };

static size_t format_size(const struct file_type *type)
{
    return type->short_format ? sizeof(uint32_t) : sizeof(uint64_t);
}

struct text checksummed_head(char room[CHECKSUMMED_HEAD_SIZE], const struct file_type *type)
{
    uint64_t format = htole64(type->format);
    memcpy(mempcpy(room, type->magic, sizeof type->magic), &format, sizeof format);
    return (struct text){room, sizeof type->magic + format_size(type)};
}

void checksummed_begin(struct buffer *out, const struct file_type *type)
{
    char room[CHECKSUMMED_HEAD_SIZE];
    buffer_append_text(out, checksummed_head(room, type));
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

static uint64_t take_number(struct unpacker *fields, size_t size)
{
    uint64_t stored = 0;
    struct text bytes = take_bytes(fields, size);
    memcpy(&stored, bytes.data, bytes.size);
    return le64toh(stored);
}

uint64_t unpack_number(struct unpacker *fields)
{
    return take_number(fields, sizeof(uint64_t));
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

enum stored checksummed_judge(struct unpacker *fields, bool digest_matches,
                              const struct file_type *type, const char *path, struct error *err)
{
    struct text magic = take_bytes(fields, sizeof type->magic);
    fields->format = take_number(fields, format_size(type));
    /* The digest comes before the format, so that a flipped bit cannot pass for a newer one. */
    if (!text_equal(magic, (struct text){type->magic, sizeof type->magic})) {
        error_format(err, ERROR_DISK, "%s is damaged: it starts with the wrong bytes", path);
    } else if (!digest_matches) {
        error_format(err, ERROR_DISK, "%s is damaged: its checksum is wrong", path);
    } else if (fields->format < type->oldest_format) {
        error_format(err, ERROR_DISK, "%s has a format that this release does not read", path);
    } else if (fields->format > type->format) {
        error_format(err, ERROR_DISK,
                     "%s is in format %" PRIu64 ", from a newer lookupd, and is left as it is; run "
                     "that release, or give this one another state_dir",
                     path, fields->format);
        return STORED_NEWER;
    } else {
        return STORED_WHOLE;
    }
    return STORED_DAMAGED;
}

enum stored checksummed_open(struct text bytes, const struct file_type *type, const char *path,
                             struct unpacker *fields, struct error *err)
{
    if (bytes.size < sizeof type->magic + format_size(type) + DIGEST_SIZE)
        return stored_damaged(path, err);
    *fields = (struct unpacker){.rest = {bytes.data, bytes.size - DIGEST_SIZE}};
    struct unpacker ending = {.rest = {bytes.data + fields->rest.size, DIGEST_SIZE}};
    bool matches = digest_equal(unpack_digest(&ending), digest_of(fields->rest));
    enum stored stored = checksummed_judge(fields, matches, type, path, err);
    /* A fault in the frame is reported in the same words as one in the fields. */
    return stored == STORED_DAMAGED ? stored_damaged(path, err) : stored;
}

enum stored checksummed_read(const char *path, const struct file_type *type, struct buffer *bytes,
                             struct unpacker *fields, struct error *err)
{
    if (!file_read(path, MAX_FILE_SIZE, bytes, err))
        return stored_by_errno(path, err);
    return checksummed_open(buffer_text(bytes), type, path, fields, err);
}
