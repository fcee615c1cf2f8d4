/*
 * A place is a folder or an S3 prefix that holds files by name. A file appears whole or not at all.
 * The calls block, and one thread at a time may make them. Their errors name the file, and one that
 * does not exist is ERROR_SOURCE_MISSING.
 */
#pragma once

#include "daemon/source/source.h"

enum { PLACE_TAG_SIZE = 256 };

/* A line of text that changes whenever a file does. Empty if there is no file. */
struct place_tag {
    char text[PLACE_TAG_SIZE];
};

struct place {
    const struct place_driver *driver;
    struct source_options options; /* the URL ends in a slash */
    const atomic_bool *cancelled;
};

/* What the options point to outlives the place. It does no I/O. */
struct place *place_open(const struct source_options *options, struct error *err);
/* Takes NULL. */
void place_close(struct place *place);

/* The calls below come between these two. Call place_end even if place_begin has failed. */
bool place_begin(struct place *place, const struct fetch *fetch, struct error *err);
void place_end(struct place *place);

/* Takes a file's bytes in order. */
struct place_sink {
    /* If `offset` goes back to 0, the file starts over. */
    bool (*take)(struct place_sink *sink, struct text bytes, uint64_t offset, struct error *err);
};

bool place_get(struct place *place, const char *name, struct place_sink *sink, struct error *err);

/* Reads a small file and sets `tag`. If the file still has that tag, `contents` may stay empty. */
bool place_read(struct place *place, const char *name, struct buffer *contents,
                struct place_tag *tag, struct error *err);

/* Writes a small file. With `expected`, it is ERROR_CONFLICT unless that is its present tag. */
bool place_write(struct place *place, const char *name, struct text contents,
                 const struct place_tag *expected, struct error *err);

/* Copies a file of any size. If its bytes lack that digest, nothing appears: ERROR_DISK. */
bool place_put(struct place *place, const char *name, int fd, uint64_t size, struct digest digest,
               struct error *err);

typedef bool place_visitor(void *context, const char *name, uint64_t size, struct error *err);

/* Visits the files in a subfolder, which is given with its slash. Their names start with it. */
bool place_list(struct place *place, const char *folder, place_visitor *visit, void *context,
                struct error *err);

/* A file that does not exist counts as deleted. */
bool place_delete(struct place *place, const char *name, struct error *err);
