/*
 * A layer is the bytes of one image file together with the memory or the mapping that they lie in.
 * It is immutable, and the versions that contain it share it. A stack is a version's layers, opened
 * as one image. Any thread may hold and release these, but an event loop must not be the last.
 */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "daemon/base/memory.h"
#include "proto/digest.h"
#include "proto/image/image.h"
#include "proto/share/protocol.h"

/* Stored files hold these numbers, so they never change. */
enum image_kind { KIND_ROWS, KIND_SEGMENTS, KIND_COUNT };

/* 16 hex digits and NUL. */
enum { VERSION_ID_SIZE = 17 };

struct layer {
    enum image_kind kind;
    struct image_bytes bytes;
    char *draft;          /* the temporary file that it was built in, until that is saved */
    struct digest origin; /* the name of the file that a follower made it from, or zeros */

    /* The rest is private to layer.c. */
    atomic_size_t references;
    size_t charged;         /* to the budget, while it lies in memory */
    uint32_t *checksums;    /* they stay mapped once they are, as a reader may still be at them */
    LIST_ENTRY(layer) link; /* among those that have ever mapped a file */

    pthread_mutex_t moving; /* for a change of where it lies, and for the rest */
    int fd;                 /* of its file, or of its shared memory; -1 if it has neither */
    bool fd_has_checksums;
    size_t shared_size; /* how much of it has moved into shared memory */
};

/* The first `size` bytes of a region, which it takes over even if it fails. One reference. */
struct layer *layer_of_region(enum image_kind kind, struct region *region, size_t size,
                              struct error *err);

/* Maps the start of a file, whose bytes are read without a check. One reference. */
struct layer *layer_map(enum image_kind kind, int fd, size_t size, struct error *err);

/* Where the checksums start in a file that begins with an image of this size. */
static inline uint64_t layer_checksums_at(uint64_t size)
{
    return align_up(size, sizeof(uint32_t));
}

/*
 * The next three change where a layer's bytes lie, but not their address, so other threads may go
 * on reading. Calls for one layer do not overlap. A failure leaves it readable.
 */

/* From now on it is read from a file that holds the same bytes and their checksums. */
bool layer_move_to_file(struct layer *layer, int fd, struct error *err);

/* Copies it into memory, which is charged, and checks the copy. `cancelled` may be NULL. */
bool layer_move_to_memory(struct layer *layer, const atomic_bool *cancelled, struct error *err);

/*
 * A new, read-only descriptor for another process, or -1. For that, a layer in memory moves into
 * shared memory. If that takes long, the error is ERROR_TABLE_NOT_READY and the next call goes on
 * with it. Calls may overlap with any other.
 */
int layer_lend(struct layer *layer, struct share_layer *lent, struct error *err);

/* For a mapped file without checksums of its own: reads all of it, and computes them. */
bool layer_compute_checksums(struct layer *layer, struct digest *whole, struct error *err);

/* Checks every block of a layer on disk. False if it is damaged. */
bool layer_check(struct layer *layer);

/* A pass over a whole layer goes in strides, and gives each one's mapped pages back. */
enum { LAYER_STRIDE = 1 << 20 };
struct text layer_stride(const struct layer *layer, uint64_t offset);
void layer_end_stride(const struct layer *layer, struct text stride);

/* Whether the caller's reference is not the only one. */
bool layer_is_shared(const struct layer *layer);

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

bool stack_has(const struct layer_stack *stack, const struct layer *layer);

/* Of all its layers. */
uint64_t stack_size(const struct layer_stack *stack);

/* It is empty afterwards. */
void stack_free(struct layer_stack *stack);
