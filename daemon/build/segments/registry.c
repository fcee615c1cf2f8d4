#include "daemon/build/segments/registry.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/base/files.h"

static const struct sealed_kind registry_kind = {"LKPDKEYS", 1};

static bool open_old(struct registry *registry, const struct workspace *workspace, bool expected,
                     struct error *err)
{
    enum sealed_state state =
        sealed_open(&registry->old, workspace, &registry_kind, registry->path, err);
    if (state == SEALED_SOUND) {
        registry->key_count = registry->old.summary.count;
        registry->changed = false;
        return item_input_next(&registry->old.in, &registry->upcoming, err);
    }
    if (state == SEALED_FAILED)
        return false;
    return (state == SEALED_ABSENT && !expected) ||
           error_wrap(err, "the ids' integer keys cannot be read; restore the key registry from a "
                           "backup, or give all ids new keys with reload?clean=true");
}

bool registry_open(struct registry *registry, const struct workspace *workspace,
                   enum registry_start start, struct error *err)
{
    registry->changed = true;
    registry->path = path_join(workspace->directory, "keys");
    if (!registry->path)
        return error_no_memory(err);
    return (start == REGISTRY_AFRESH ||
            open_old(registry, workspace, start == REGISTRY_EXPECTED, err)) &&
           sealed_create(&registry->next, workspace, &registry_kind, err);
}

static bool carry_over(struct registry *registry, struct error *err)
{
    output_append(&registry->next.out, registry->upcoming, item_size(registry->upcoming));
    return item_input_next(&registry->old.in, &registry->upcoming, err);
}

static bool add(struct registry *registry, const struct sort_item *id, uint64_t *key,
                struct error *err)
{
    if (registry->key_count >= MAX_IDS)
        return error_set(err, ERROR_BAD_DATA,
                         "the table has had more than %" PRIu64 " different ids, which is the "
                         "limit; reload?clean=true frees the keys of those that are gone",
                         MAX_IDS);
    *key = registry->key_count++;
    registry->changed = true;

    struct output *out = &registry->next.out;
    out->to_be_synced = true;
    struct sort_item *added =
        (struct sort_item *)output_room(out, sizeof *id + id->id_size + KEY_SIZE);
    memcpy(added, id, sizeof *id + id->id_size);
    added->payload_size = KEY_SIZE;
    memcpy(added->bytes + id->id_size, key, KEY_SIZE);
    out->size += item_size(added);
    return output_check(out, err);
}

bool registry_key(struct registry *registry, const struct sort_item *id, uint64_t *key,
                  struct error *err)
{
    while (registry->upcoming) {
        int order = item_compare(registry->upcoming, id);
        if (order > 0)
            break;
        if (order == 0) {
            *key = 0;
            memcpy(key, item_payload(registry->upcoming).data, KEY_SIZE);
            return carry_over(registry, err);
        }
        if (!carry_over(registry, err))
            return false;
    }
    return add(registry, id, key, err);
}

bool registry_commit(struct registry *registry, struct error *err)
{
    /* An earlier build may have been killed between its rename and its sync. */
    if (!registry->changed)
        return file_sync_parent(registry->path, err);
    while (registry->upcoming)
        if (!carry_over(registry, err))
            return false;
    union sealed_summary summary = {.digest = {0}};
    summary.count = registry->key_count;
    return sealed_commit(&registry->next, summary, registry->path, true, err);
}

void registry_close(struct registry *registry)
{
    sealed_reader_close(&registry->old);
    sealed_writer_close(&registry->next);
    free(registry->path);
    *registry = (struct registry){0};
}
