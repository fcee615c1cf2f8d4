#include "daemon/build/segments/key_registry.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/base/files.h"

static const struct file_type registry_type = {
    .magic = "LKPDKEYS", .format = 1, .oldest_format = 1, .short_format = true};

static bool open_old(struct key_registry *registry, const struct workspace *workspace,
                     enum registry_start start, struct error *err)
{
    enum stored stored =
        item_file_open(&registry->old, workspace, &registry_type, registry->path, err);
    /* Not even a fresh start replaces a file that is, or may be, from a newer release. */
    if (stored == STORED_NEWER || stored == STORED_UNREADABLE)
        return false;
    if (start == REGISTRY_AFRESH || (stored == STORED_ABSENT && start == REGISTRY_IF_ANY))
        return true;
    if (stored != STORED_WHOLE)
        return error_wrap(err, "the ids' integer keys cannot be read; restore the key registry "
                               "from a backup, or give all ids new keys with reload?clean=true");
    registry->key_count = registry->old.summary.numbers[0];
    registry->changed = false;
    return item_input_next(&registry->old.in, &registry->upcoming, err);
}

bool key_registry_open(struct key_registry *registry, const struct workspace *workspace,
                       enum registry_start start, struct error *err)
{
    registry->changed = true;
    registry->path = path_join(workspace->directory, "keys");
    if (!registry->path)
        return error_no_memory(err);
    return open_old(registry, workspace, start, err) &&
           item_file_create(&registry->next, workspace, &registry_type, err);
}

static bool carry_over(struct key_registry *registry, struct error *err)
{
    output_append(&registry->next, registry->upcoming, item_size(registry->upcoming));
    return item_input_next(&registry->old.in, &registry->upcoming, err);
}

static bool add(struct key_registry *registry, const struct sort_item *id, uint64_t *key,
                struct error *err)
{
    if (registry->key_count >= MAX_IDS)
        return error_set(err, ERROR_BAD_DATA,
                         "the table has had more than %" PRIu64 " different ids, which is the "
                         "limit; reload?clean=true frees the keys of those that are gone",
                         MAX_IDS);
    *key = registry->key_count++;
    registry->changed = true;

    struct output *out = &registry->next;
    out->write_behind = true;
    struct sort_item *added =
        (struct sort_item *)output_room(out, sizeof *id + id->id_size + INTEGER_KEY_SIZE);
    memcpy(added, id, sizeof *id + id->id_size);
    added->payload_size = INTEGER_KEY_SIZE;
    memcpy(added->bytes + id->id_size, key, INTEGER_KEY_SIZE);
    out->size += item_size(added);
    return output_check(out, err);
}

bool key_registry_assign(struct key_registry *registry, const struct sort_item *id, uint64_t *key,
                         struct error *err)
{
    while (registry->upcoming) {
        int order = item_compare(registry->upcoming, id);
        if (order > 0)
            break;
        if (order == 0) {
            *key = 0;
            memcpy(key, registry->upcoming->bytes + id->id_size, INTEGER_KEY_SIZE);
            return carry_over(registry, err);
        }
        if (!carry_over(registry, err))
            return false;
    }
    return add(registry, id, key, err);
}

bool key_registry_commit(struct key_registry *registry, struct error *err)
{
    /* An earlier build may have been killed between its rename and its sync. */
    if (!registry->changed)
        return file_sync_parent(registry->path, err);
    while (registry->upcoming)
        if (!carry_over(registry, err))
            return false;
    union item_file_summary summary = {.numbers = {registry->key_count, 0}};
    return item_file_commit(&registry->next, summary, registry->path, true, err);
}

void key_registry_close(struct key_registry *registry)
{
    item_file_close(&registry->old);
    output_close(&registry->next);
    free(registry->path);
    *registry = (struct key_registry){0};
}
