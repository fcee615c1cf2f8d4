#include "daemon/fleet/place_index.h"

#include <search.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/runtime/cancel.h"
#include "daemon/runtime/deadline.h"
#include "proto/timestamp.h"

enum { TURN_MS = 500 };

struct placed_file {
    struct place_name name;
    uint64_t size;
    struct digest contents; /* of a version's file; zeros until it has been read or written */
    bool is_marked;         /* by the pass in progress */
    int64_t needless_since; /* monotonic_ms(), like `delete_at`; NEVER while it is needed */
    int64_t delete_at;
    LIST_ENTRY(placed_file) link;
};

/* A file starts with its name, so either can be the key. */
static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

static struct placed_file *find(const struct place_index *index, const char *name)
{
    struct placed_file **found = tfind(name, &index->by_name, compare_names);
    return found ? *found : NULL;
}

static struct placed_file *note(struct place_index *index, const char *name, uint64_t size,
                                struct error *err)
{
    struct placed_file *file = find(index, name);
    if (!file) {
        if (!(file = allocate(sizeof *file, err)))
            return NULL;
        *file = (struct placed_file){.needless_since = NEVER, .delete_at = NEVER};
        memcpy(file->name.text, name, strlen(name));
        if (!tsearch(file, &index->by_name, compare_names)) {
            free(file);
            (void)error_no_memory(err);
            return NULL;
        }
        LIST_INSERT_HEAD(&index->files, file, link);
        index->count++;
    }
    file->size = size;
    return file;
}

static void forget(struct place_index *index, struct placed_file *file)
{
    tdelete(file, &index->by_name, compare_names);
    LIST_REMOVE(file, link);
    index->count--;
    free(file);
}

static void unmark_all(struct place_index *index)
{
    struct placed_file *file;
    LIST_FOREACH (file, &index->files, link)
        file->is_marked = false;
}

static bool note_listed(void *context, const char *name, uint64_t size, struct error *err)
{
    if (!place_name_is_ours(name))
        return true;
    struct placed_file *file = note(context, name, size, err);
    if (file)
        file->is_marked = true;
    return file != NULL;
}

bool place_index_refresh(struct place_index *index, bool distrusts, struct error *err)
{
    unmark_all(index);
    if (!place_list(index->place, LAYERS_FOLDER, note_listed, index, err) ||
        !place_list(index->place, VERSIONS_FOLDER, note_listed, index, err))
        return false;
    for (struct placed_file *file = LIST_FIRST(&index->files), *next; file; file = next) {
        next = LIST_NEXT(file, link);
        if (!file->is_marked)
            forget(index, file);
        else if (distrusts)
            file->contents = (struct digest){0};
    }
    return true;
}

static bool supply_layer(struct place_index *index, struct layer_name layer, struct error *err)
{
    struct place_name name = place_name_of_layer(layer.digest);
    const struct placed_file *file = find(index, name.text);
    if (file && file->size == layer.size)
        return true;
    int fd = versions_open_layer_file(index->versions, layer, err);
    if (fd < 0)
        return false;
    bool ok = place_put(index->place, name.text, fd, layer.size, layer.digest, err) &&
              note(index, name.text, layer.size, err);
    close(fd);
    index->uploads += ok;
    return ok;
}

/* A merge gives a version other layers under the same id, so its name says nothing of its file. */
static bool has_contents(struct place_index *index, struct placed_file *file, struct text wanted)
{
    if (!file || file->size != wanted.size)
        return false;
    struct buffer found = {0};
    if (digest_equal(file->contents, (struct digest){0}) &&
        place_read(index->place, file->name.text, &found, NULL, &(struct error){0}))
        file->contents = digest_of(buffer_text(&found));
    buffer_free(&found);
    return digest_equal(file->contents, digest_of(wanted));
}

static bool supply_file(struct place_index *index, const char *name, struct text contents,
                        struct error *err)
{
    struct placed_file *file = find(index, name);
    if (has_contents(index, file, contents))
        return true;
    if (!place_write(index->place, name, contents, NULL, err) ||
        !(file = note(index, name, contents.size, err)))
        return false;
    file->contents = digest_of(contents);
    return true;
}

bool place_index_supply(struct place_index *index, const struct kept_version *version,
                        struct error *err)
{
    for (size_t i = 0; i < version->layer_count; i++)
        if (!supply_layer(index, version->layers[i], err))
            return false;
    struct buffer contents = {0};
    bool ok =
        version_encode(version, &contents, err) &&
        supply_file(index, place_name_of_version(version->id).text, buffer_text(&contents), err);
    buffer_free(&contents);
    return ok;
}

static void mark(struct place_index *index, struct place_name name)
{
    struct placed_file *file = find(index, name.text);
    if (file)
        file->is_marked = true;
}

int64_t place_index_mark(struct place_index *index, const struct kept_versions *kept,
                         int64_t grace_ms)
{
    unmark_all(index);
    for (size_t i = 0; i < kept->count; i++) {
        const struct kept_version *version = &kept->versions[i];
        mark(index, place_name_of_version(version->id));
        for (size_t j = 0; j < version->layer_count; j++)
            mark(index, place_name_of_layer(version->layers[j].digest));
    }
    int64_t now = monotonic_ms();
    int64_t first = NEVER;
    struct placed_file *file;
    LIST_FOREACH (file, &index->files, link) {
        bool is_layer = text_ends_with(text_of(file->name.text), LAYER_SUFFIX);
        file->needless_since = file->is_marked ? NEVER : earlier_of(file->needless_since, now);
        file->delete_at =
            file->is_marked ? NEVER : file->needless_since + (is_layer ? grace_ms : 0);
        first = earlier_of(first, file->delete_at);
    }
    return first;
}

bool chore_is_to_yield(struct chore chore)
{
    return *chore.interrupted && monotonic_ms() - chore.began_at >= TURN_MS;
}

bool place_index_sweep(struct place_index *index, struct chore chore, struct error *err)
{
    int64_t now = monotonic_ms();
    for (struct placed_file *file = LIST_FIRST(&index->files), *next; file; file = next) {
        next = LIST_NEXT(file, link);
        if (file->delete_at > now)
            continue;
        if (!check_cancelled(index->place->cancelled, err) ||
            !place_delete(index->place, file->name.text, err))
            return false;
        forget(index, file);
        if (chore_is_to_yield(chore))
            break;
    }
    return true;
}

void place_index_clear(struct place_index *index)
{
    tdestroy(index->by_name, free);
    *index = (struct place_index){.place = index->place, .versions = index->versions};
}
