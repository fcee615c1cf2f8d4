/*
 * The envelope around everything in the state directory, the same in every format:
 *
 *   "lookupd" │ type │ format │ fields … │ digest of all that came before
 *       7        1       8                   16
 *
 * A number is 8 bytes, little-endian. A text is its size as a number, then its bytes.
 */
#pragma once

#include "daemon/base/digest.h"
#include "proto/buffer.h"

enum { STATE_FORMAT = 2, SEAL_SIZE = 32 };

enum seal_type {
    SEAL_DIRECTORY = 'F',
    SEAL_DEFINITION = 'D',
    SEAL_LEDGER = 'L',
    SEAL_SNAPSHOT = 'S',
};

/* How reading a file went. Anything but STORED_WHOLE comes with an error. */
enum stored {
    STORED_WHOLE,
    STORED_ABSENT,
    STORED_DAMAGED,
    STORED_NEWER,      /* intact, but from a later release: never to be touched */
    STORED_UNREADABLE, /* perhaps only for now */
};

/* `out` starts empty. */
void seal_begin(struct buffer *out, enum seal_type type);
void seal_put_number(struct buffer *out, uint64_t number);
void seal_put_text(struct buffer *out, struct text text);
void seal_put_digest(struct buffer *out, struct digest digest);
bool seal_end(struct buffer *out, struct error *err);

/* Ends the envelope, replaces the file by it durably, and frees `out`. */
bool seal_write(struct buffer *out, const char *path, struct error *err);

/* Reading past the end gives zeros and sets `overrun`. */
struct fields {
    struct text rest;
    uint64_t format;
    bool overrun;
};

uint64_t seal_take_number(struct fields *fields);
struct text seal_take_text(struct fields *fields);
struct digest seal_take_digest(struct fields *fields);

/* `path` is for messages. */
enum stored seal_open(struct text bytes, enum seal_type type, const char *path,
                      struct fields *fields, struct error *err);

/* The fields point into `bytes`, which the caller frees. */
enum stored seal_read(const char *path, enum seal_type type, struct buffer *bytes,
                      struct fields *fields, struct error *err);

enum stored stored_damaged(const char *path, struct error *err);

/* After a system call on `path` has failed. */
enum stored stored_by_errno(const char *path, struct error *err);
