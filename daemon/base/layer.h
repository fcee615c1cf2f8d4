/*
 * A layer is the bytes of one image file together with the memory or the mapping that they lie in.
 * It is immutable, and the versions that contain it share it. A stack is a version's layers, opened
 * as one image. Any thread may hold and release these, but an event loop must not be the last.
 */
#pragma once

#include "daemon/base/memory.h"
#include "proto/digest.h"
#include "proto/image/image.h"

/* Stored files hold these numbers, so they never change. */
enum image_kind { KIND_ROWS, KIND_SEGMENTS, KIND_COUNT };

/* 16 hex digits and NUL. */
enum { VERSION_ID_SIZE = 17 };

struct layer {
    enum image_kind kind;
    struct image_bytes bytes;
    atomic_size_t references;
    struct region region; /* empty if `bytes` maps a file */
    uint64_t charged;     /* to the budget, for a mapping that is kept resident */
    char *draft;          /* the file that it was built in, until that is saved */
};

/* The first `size` bytes of a region, which it takes over even if it fails. One reference. */
struct layer *layer_of_region(enum image_kind kind, struct region *region, size_t size,
                              struct error *err);

/* Maps a file's start. Event loops may read it only if it is `resident`: charged and paged in. */
struct layer *layer_map(enum image_kind kind, int fd, size_t size, bool resident,
                        struct error *err);

/* The same bytes in memory of their own. */
struct layer *layer_copy(const struct layer *layer, struct error *err);

/* Leaves no pages of a mapping resident that were not meant to be. */
bool layer_checksum(const struct layer *layer, struct digest *checksum, struct error *err);

struct layer *layer_hold(struct layer *layer);
/* The last release also removes the draft. Takes NULL. */
void layer_release(struct layer *layer);

/* All zeros is empty. It has one owner. */
struct layer_stack {
    struct layer *layers[MOST_LAYERS]; /* held; the base comes first */
    size_t count;
    struct image *image; /* once it is open */
};

/* Takes over the reference. False for NULL, so that it can take a constructor's result. */
bool stack_push(struct layer_stack *stack, struct layer *layer);

/* Pushes the layers of `other` from `first` up to `end`. */
void stack_share(struct layer_stack *stack, const struct layer_stack *other, size_t first,
                 size_t end);

bool stack_open(struct layer_stack *stack, struct error *err);

/* Of all its layers. */
uint64_t stack_size(const struct layer_stack *stack);

/* It is empty afterwards. */
void stack_free(struct layer_stack *stack);
