#include "daemon/catalog/seal.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>

#include "daemon/base/files.h"

#define MAGIC "lookupd"

enum { TYPE_AT = sizeof MAGIC - 1, DIGEST_SIZE = 16, GREATEST_FILE = 1 << 30 };

void seal_begin(struct buffer *out, enum seal_type type)
{
    buffer_append_string(out, MAGIC);
    buffer_append_byte(out, (char)type);
    seal_put_number(out, STATE_FORMAT);
}

void seal_put_number(struct buffer *out, uint64_t number)
{
    uint64_t stored = htole64(number);
    buffer_append(out, &stored, sizeof stored);
}

void seal_put_text(struct buffer *out, struct text text)
{
    seal_put_number(out, text.size);
    buffer_append_text(out, text);
}

void seal_put_digest(struct buffer *out, struct digest digest)
{
    seal_put_number(out, digest.high);
    seal_put_number(out, digest.low);
}

bool seal_end(struct buffer *out, struct error *err)
{
    seal_put_digest(out, digest_of(buffer_text(out)));
    return !out->failed || error_no_memory(err);
}

bool seal_write(struct buffer *out, const char *path, struct error *err)
{
    bool written = seal_end(out, err) && file_replace(path, buffer_text(out), err);
    buffer_free(out);
    return written;
}

static struct text take_bytes(struct fields *fields, uint64_t size)
{
    if (size > fields->rest.size) {
        fields->overrun = true;
        return TEXT("");
    }
    struct text taken = {fields->rest.data, size};
    fields->rest = (struct text){taken.data + size, fields->rest.size - size};
    return taken;
}

uint64_t seal_take_number(struct fields *fields)
{
    uint64_t stored = 0;
    struct text bytes = take_bytes(fields, sizeof stored);
    memcpy(&stored, bytes.data, bytes.size);
    return le64toh(stored);
}

struct text seal_take_text(struct fields *fields)
{
    return take_bytes(fields, seal_take_number(fields));
}

struct digest seal_take_digest(struct fields *fields)
{
    uint64_t high = seal_take_number(fields);
    return (struct digest){high, seal_take_number(fields)};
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

enum stored seal_open(struct text bytes, enum seal_type type, const char *path,
                      struct fields *fields, struct error *err)
{
    if (bytes.size < SEAL_SIZE || !text_starts_with(bytes, MAGIC) ||
        bytes.data[TYPE_AT] != (char)type)
        return stored_damaged(path, err);
    struct text covered = {bytes.data, bytes.size - DIGEST_SIZE};
    struct fields ending = {.rest = {covered.data + covered.size, DIGEST_SIZE}};
    if (!digest_equal(seal_take_digest(&ending), digest_of(covered)))
        return stored_damaged(path, err);

    *fields = (struct fields){.rest = covered};
    take_bytes(fields, TYPE_AT + 1);
    fields->format = seal_take_number(fields);
    if (fields->format <= STATE_FORMAT)
        return STORED_WHOLE;
    error_format(err, ERROR_DISK,
                 "%s is in format %" PRIu64 ", from a newer lookupd, and is left as it is; run "
                 "that release, or give this one another state_dir",
                 path, fields->format);
    return STORED_NEWER;
}

enum stored seal_read(const char *path, enum seal_type type, struct buffer *bytes,
                      struct fields *fields, struct error *err)
{
    if (!file_read(path, GREATEST_FILE, bytes, err))
        return stored_by_errno(path, err);
    return seal_open(buffer_text(bytes), type, path, fields, err);
}
