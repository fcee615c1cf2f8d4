#include "daemon/versions/version.h"

#include <stdlib.h>

#include "proto/timestamp.h"

enum { ASKED_PRECISION_MS = 1000 };

static void version_free(struct deferred_free *deferred)
{
    struct version *version = CONTAINER_OF(deferred, struct version, deferred);
    stack_free(&version->stack);
    free(version->types.seen);
    free(version);
}

struct version *version_create(struct epochs *epochs, const char *id, struct layer_stack *stack,
                               struct error *err)
{
    struct version *version = malloc(sizeof *version);
    if (!version) {
        stack_free(stack);
        (void)error_no_memory(err);
        return NULL;
    }
    *version = (struct version){
        .image = stack->image,
        .stack = *stack,
        .references = 1,
        .epochs = epochs,
        .deferred.free = version_free,
    };
    memcpy(version->id, id, sizeof version->id);
    *stack = (struct layer_stack){0};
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
    int64_t now = monotonic_ms();
    if (now - version->asked_at > ASKED_PRECISION_MS)
        version->asked_at = now;
}
