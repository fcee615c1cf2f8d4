/* One immutable version of a table: an image and its id. Any thread may hold and read it. */
#pragma once

#include "daemon/base/layer.h"
#include "daemon/runtime/epochs.h"
#include "proto/query/columns.h"

struct version {
    char id[VERSION_ID_SIZE];
    const struct image *image;
    struct layer_stack stack;
    struct column_types types;

    /* Only this folder uses the rest. */
    _Atomic int64_t asked_at; /* monotonic_ms(), while it served; or 0 */
    atomic_size_t references;
    struct epochs *epochs;
    struct deferred_free deferred;
};

/* One reference. It takes the open image over, and leaves `stack` empty even if it fails. */
struct version *version_create(struct epochs *epochs, const char *id, struct layer_stack *stack,
                               struct error *err);

/* These take NULL. The last release leaves the freeing to another thread, so loops may call it. */
struct version *version_hold(struct version *version);
void version_release(struct version *version);

/* The last release frees on the calling thread, so the memory is back when it returns. */
void version_release_now(struct version *version);

/* For a serving version that a client asked for by its id: the history's budget drops it last. */
void version_note_asked(struct version *version);
