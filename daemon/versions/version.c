#include "daemon/versions/version.h"

#include <stdlib.h>

#include "proto/timestamp.h"

enum { ASKED_PRECISION_MS = 1000 };

static void version_free(struct deferred_free *deferred)
{
    struct version *version = CONTAINER_OF(deferred, struct version, deferred);
    image_memory_free(&version->memory);
    free(version);
}

struct version *version_create(struct epochs *epochs, const char *id, struct image_memory *memory,
                               struct error *err)
{
    struct version *version = malloc(sizeof *version);
    if (!version) {
        image_memory_free(memory);
        (void)error_no_memory(err);
        return NULL;
    }
    *version = (struct version){
        .image = memory->image,
        .memory = *memory,
        .references = 1,
        .epochs = epochs,
        .deferred.free = version_free,
    };
    memcpy(version->id, id, sizeof version->id);
    *memory = (struct image_memory){0};
    return version;
}

struct version *version_hold(struct version *version)
{
    if (version)
        atomic_fetch_add_explicit(&version->references, 1, memory_order_relaxed);
    return version;
}

void version_release(struct version *version)
{
    if (version && atomic_fetch_sub(&version->references, 1) == 1)
        epochs_defer_free(version->epochs, &version->deferred);
}

void version_release_now(struct version *version)
{
    if (version && atomic_fetch_sub(&version->references, 1) == 1)
        version_free(&version->deferred);
}

void version_note_asked(struct version *version)
{
    /* It is seldom written, so that the loops do not pass its cache line around. */
    int64_t now = timestamp_now();
    if (now - version->asked_at > ASKED_PRECISION_MS)
        version->asked_at = now;
}
