/*
 * The checksummed file: the frame around everything in the state directory, in every format.
 *
 *     | magic 8 | format 8 or 4 | content | digest of all that came before 16 |
 *
 * A small file is packed and unpacked in memory. Its content is fields: a number is 8 bytes,
 * little-endian, and a text is its size as a number, then its bytes. A file that is too large for
 * that is streamed by its owner, which takes its head and its verdict from here.
 */
#pragma once

#include "proto/buffer.h"
#include "proto/digest.h"

struct file_type {
    char magic[8];
    uint64_t format;        /* the one that is written */
    uint64_t oldest_format; /* that is still read */
    bool short_format;      /* it is stored in 4 bytes */
};

/* The most bytes that magic and format take, and the most that the whole frame takes. */
enum { CHECKSUMMED_HEAD_SIZE = 16, CHECKSUMMED_SIZE = 32 };

/* The verdict on a stored file. Anything but STORED_WHOLE comes with an error. */
enum stored {
    STORED_WHOLE,
    STORED_ABSENT,
    STORED_DAMAGED,
    STORED_NEWER,      /* intact, but from a later release, so it must not be replaced */
    STORED_UNREADABLE, /* an I/O error or a lack of memory, which says nothing about the file */
};

/* The magic and format with which a file starts. They lie in `room`. */
struct text checksummed_head(char room[CHECKSUMMED_HEAD_SIZE], const struct file_type *type);

/* `out` starts empty. */
void checksummed_begin(struct buffer *out, const struct file_type *type);
void pack_number(struct buffer *out, uint64_t number);
void pack_text(struct buffer *out, struct text text);
void pack_digest(struct buffer *out, struct digest digest);
bool checksummed_end(struct buffer *out, struct error *err);

/* Ends the frame, replaces the file by it durably, and frees `out`. */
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

/*
 * Takes magic and format from `fields`, which start where the file does, and gives the verdict.
 * The caller has compared the file's digest with its bytes. `path` is for messages.
 */
enum stored checksummed_judge(struct unpacker *fields, bool digest_matches,
                              const struct file_type *type, const char *path, struct error *err);

/* Checks a whole file that is in memory. The fields point into `bytes`. */
enum stored checksummed_open(struct text bytes, const struct file_type *type, const char *path,
                             struct unpacker *fields, struct error *err);

/* Reads the file into `bytes`, which the caller frees, and opens it. */
enum stored checksummed_read(const char *path, const struct file_type *type, struct buffer *bytes,
                             struct unpacker *fields, struct error *err);

/* For a file whose fields make no sense. */
enum stored stored_damaged(const char *path, struct error *err);

/* After a system call on `path` has failed. */
enum stored stored_by_errno(const char *path, struct error *err);
