/* A version together with the memory or mapping that its image lies in. */
#pragma once

#include "daemon/catalog/catalog.h"
#include "daemon/runtime/epochs.h"

struct version_image {
    struct version version;
    enum table_kind kind;
    struct text bytes;
    struct region memory; /* empty if `bytes` maps a file */
    uint64_t charged;     /* to the budget, for a mapping that is kept resident */
    char *draft;          /* the file it was built in, until that becomes its snapshot */

    struct image *table;
    _Atomic int64_t asked_at; /* while it served */
    atomic_size_t holders;
    struct epochs *epochs;
    struct deferred_free garbage;
};

/* One reference, and no bytes yet. */
struct version_image *image_create(struct epochs *epochs, const char *id, enum table_kind kind,
                                   struct error *err);

/* Maps the first `size` bytes of a file. */
bool image_map(struct version_image *image, int fd, size_t size, struct error *err);

/* Charges a mapping to the budget and brings its pages in, so that event loops can read it. */
bool image_make_resident(struct version_image *image, struct error *err);

/* The same version, ready to serve, in memory of its own. */
struct version_image *image_copy(const struct version_image *image, struct error *err);

/* Once it has its bytes. */
bool image_open_view(struct version_image *image, struct error *err);

/* Leaves no pages of a mapping resident that were not meant to be. */
bool image_checksum(const struct version_image *image, struct digest *checksum, struct error *err);

/* Both take NULL. Unlike version_release, the last release frees on the calling thread. */
struct version_image *image_hold(struct version_image *image);
void image_release(struct version_image *image);
