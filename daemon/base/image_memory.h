/* An image together with the memory or the mapped file that it lies in. It has one owner. */
#pragma once

#include "daemon/base/memory.h"
#include "proto/digest.h"
#include "proto/image/image.h"

/* Snapshots hold these numbers, so they never change. */
enum image_kind { KIND_ROWS, KIND_SEGMENTS, KIND_COUNT };

/* 16 hex digits and NUL. */
enum { VERSION_ID_SIZE = 17 };

#define TEMPORARY_SUFFIX ".tmp"

/* All zeros is empty. */
struct image_memory {
    enum image_kind kind;
    struct image *image; /* once it is open */
    struct text bytes;
    struct region region; /* empty if `bytes` maps a file */
    uint64_t charged;     /* to the budget, for a mapping that is kept resident */
    char *draft;          /* the file that it was built in, until that becomes its snapshot */
};

/* Creates an empty file for an image to grow in. `*path` is to be freed. -1 on failure. */
int image_draft_create(const char *folder, char **path, struct error *err);

/* Maps a file's start. Event loops may read it only if it is `resident`: charged and paged in. */
bool image_memory_map(struct image_memory *memory, int fd, size_t size, bool resident,
                      struct error *err);

/* Once it has its bytes. */
bool image_memory_open(struct image_memory *memory, struct error *err);

/* The same image, open, in memory of its own. */
bool image_memory_copy(struct image_memory *copy, const struct image_memory *memory,
                       struct error *err);

/* Leaves no pages of a mapping resident that were not meant to be. */
bool image_memory_checksum(const struct image_memory *memory, struct digest *checksum,
                           struct error *err);

/* Also removes the draft. It is empty afterwards. */
void image_memory_free(struct image_memory *memory);
