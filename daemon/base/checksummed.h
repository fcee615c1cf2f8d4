/*
 * The envelope around everything in the state directory, the same in every format:
 *
 *   "lookupd" │ type │ format │ fields … │ digest of all that came before
 *       7        1       8                   16
 *
 * A number is 8 bytes, little-endian. A text is its size as a number, then its bytes.
 */
#pragma once

#include "proto/buffer.h"
#include "proto/digest.h"

struct file_type {
    char magic[8];
    uint64_t format; /* the one that is written; earlier ones are read too */
};

enum { CHECKSUMMED_SIZE = 32 };

/* How reading a file went. Anything but STORED_WHOLE comes with an error. */
enum stored {
    STORED_WHOLE,
    STORED_ABSENT,
    STORED_DAMAGED,
    STORED_NEWER,      /* intact, but from a later release: never to be touched */
    STORED_UNREADABLE, /* perhaps only for now */
};

/* `out` starts empty. */
void checksummed_begin(struct buffer *out, const struct file_type *type);
void pack_number(struct buffer *out, uint64_t number);
void pack_text(struct buffer *out, struct text text);
void pack_digest(struct buffer *out, struct digest digest);
bool checksummed_end(struct buffer *out, struct error *err);

/* Ends the envelope, replaces the file by it durably, and frees `out`. */
bool checksummed_write(struct buffer *out, const char *path, struct error *err);

/* Reading past the end gives zeros and sets `overrun`. */
struct unpacker {
    struct text rest;
    uint64_t format;
    bool overrun;
};

uint64_t unpack_number(struct unpacker *fields);
struct text unpack_text(struct unpacker *fields);
struct digest unpack_digest(struct unpacker *fields);

/* `path` is for messages. */
enum stored checksummed_open(struct text bytes, const struct file_type *type, const char *path,
                             struct unpacker *fields, struct error *err);

/* The fields point into `bytes`, which the caller frees. */
enum stored checksummed_read(const char *path, const struct file_type *type, struct buffer *bytes,
                             struct unpacker *fields, struct error *err);

enum stored stored_damaged(const char *path, struct error *err);

/* After a system call on `path` has failed. */
enum stored stored_by_errno(const char *path, struct error *err);
