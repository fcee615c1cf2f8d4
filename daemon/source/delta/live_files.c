#include "daemon/source/delta/live_files.h"

#include <stdlib.h>

#include <roaring/roaring.h>

#include "daemon/source/delta/deletions.h"
#include "daemon/source/delta/log_files.h"

struct delta_file {
    struct file_layout layout;
    const struct file_action *action;
    const struct listed_file *vector_file; /* NULL if its deletions are inline or none */
};

/* Past a URL's scheme and leading slashes, since s3a:// is s3:// and file:/a is /a. */
static const char *skip_scheme(const char *url)
{
    const char *colon = url + strspn(url, "abcdefghijklmnopqrstuvwxyz0123456789+");
    const char *rest = colon > url && text_starts_with(text_of(colon), ":/") ? colon + 1 : url;
    return rest + strspn(rest, "/");
}

/* A path may be absolute, but only files within the table's own folder are ever read. */
static const struct listed_file *locate(const char *path, const char *url,
                                        const struct listing *all, struct error *err)
{
    const char *absolute = skip_scheme(path);
    struct text folder = text_of(skip_scheme(url));
    while (text_ends_with(folder, "/"))
        folder.size--;
    if (absolute == path)
        return delta_find_file(all, path, err);
    if (strncmp(absolute, folder.data, folder.size) == 0 && absolute[folder.size] == '/')
        return delta_find_file(all, absolute + folder.size + 1, err);
    error_format(err, ERROR_BAD_DATA,
                 "the Delta table has files outside its folder, as a shallow clone does, such as "
                 "%s; make a deep clone, or read the table that it was cloned from",
                 QUOTED(text_of(path)));
    return NULL;
}

static struct digest digest_layout(const struct delta_schema *schema, struct pair_list partition,
                                   const struct deletion_vector *vector)
{
    struct digest digest =
        digest_chain(schema->digest, (struct digest){0, (uint64_t)vector->offset});
    digest_extend(&digest, text_of(vector->place));
    for (size_t i = 0; i < partition.count; i++) {
        digest_extend(&digest, text_of(partition.pairs[i].name));
        digest_extend(&digest, text_of(partition.pairs[i].value));
    }
    return digest;
}

static bool plan_file(struct live_files *live, const struct file_action *action, const char *url,
                      const struct listing *all, struct error *err)
{
    const struct listed_file *entry = locate(action->path, url, all, err);
    if (!entry || entry->role != ROLE_DATA)
        return entry;
    struct delta_pool *pool = &live->state.pool;
    size_t index = live->plan.count++;
    struct source_file *file = (struct source_file *)&live->plan.files[index];
    struct delta_file *details = &live->details[index];
    *file = ((struct source_file *)live->listed.files)[live->listed.count++] = entry->file;
    details->action = action;
    if (action->deletions.storage && action->deletions.storage != 'i') {
        const char *path = deletions_path(&action->deletions, pool, err);
        if (!path || !(details->vector_file = locate(path, url, all, err)))
            return false;
    }
    if (!schema_partition_of(&live->schema, action, pool, &file->partition, err))
        return false;
    details->layout = (struct file_layout){
        .schema = &live->schema.stored,
        .digest = digest_layout(&live->schema, file->partition, &action->deletions),
    };
    char hex[DIGEST_HEX_SIZE];
    struct buffer stamp = {0};
    buffer_printf(&stamp, "%s %s", file->stamp, digest_hex(hex, details->layout.digest));
    file->layout = &details->layout;
    file->stamp = delta_pool_keep(pool, &stamp, err);
    return file->stamp;
}

bool live_files_plan(struct live_files *live, const char *url, const struct listing *all,
                     struct error *err)
{
    struct delta_state *state = &live->state;
    size_t size = state->file_count * sizeof(struct source_file);
    if (!schema_make(&live->schema, state, err) ||
        !(live->plan.files = delta_pool_take(&state->pool, size, err)) ||
        !(live->listed.files = delta_pool_take(&state->pool, size, err)) ||
        !(live->details =
              delta_pool_take(&state->pool, state->file_count * sizeof(struct delta_file), err)))
        return false;
    for (size_t i = 0; i < state->file_count; i++)
        if (!plan_file(live, &state->files[i], url, all, err))
            return false;
    return true;
}

/* Takes one file of vectors after another, each whole. */
struct vector_reading {
    struct source_sink sink;
    struct delta_pool *pool;
    struct delta_file **next; /* those that wait, by the file of their vectors; NULL ends them */
    struct heap_region bytes;
    size_t size;
};

static bool decode(struct delta_file *file, struct text bytes, struct delta_pool *pool,
                   struct error *err)
{
    file->layout.deleted = deletions_decode(&file->action->deletions, bytes, pool, err);
    return file->layout.deleted || error_wrap(err, "%s", QUOTED(text_of(file->action->path)));
}

static bool vectors_open_file(struct source_sink *sink, const struct source_file *file,
                              struct error *err)
{
    struct vector_reading *reading = CONTAINER_OF(sink, struct vector_reading, sink);
    reading->size = 0;
    return heap_region_reserve(&reading->bytes, file->size, err);
}

static enum source_flow vectors_bytes(struct source_sink *sink, struct text bytes,
                                      struct error *err)
{
    struct vector_reading *reading = CONTAINER_OF(sink, struct vector_reading, sink);
    if (!heap_region_reserve(&reading->bytes, reading->size + bytes.size, err))
        return FLOW_FAILED;
    memcpy(reading->bytes.data + reading->size, bytes.data, bytes.size);
    reading->size += bytes.size;
    return FLOW_MORE;
}

static enum source_flow vectors_close_file(struct source_sink *sink, struct error *err)
{
    struct vector_reading *reading = CONTAINER_OF(sink, struct vector_reading, sink);
    const struct listed_file *current = (*reading->next)->vector_file;
    struct text bytes = {reading->bytes.data, reading->size};
    for (; *reading->next && (*reading->next)->vector_file == current; reading->next++)
        if (!decode(*reading->next, bytes, reading->pool, err))
            return FLOW_FAILED;
    return FLOW_MORE;
}

static int by_vector_file(const void *a, const void *b)
{
    return strcmp((*(struct delta_file *const *)a)->vector_file->file.name,
                  (*(struct delta_file *const *)b)->vector_file->file.name);
}

bool live_files_read_deletions(struct live_files *live, struct file_source *files,
                               struct delivery *delivery, struct error *err)
{
    struct delta_pool *pool = &live->state.pool;
    struct delta_file **waiting =
        delta_pool_take(pool, (live->plan.count + 1) * sizeof(void *), err);
    size_t count = 0;
    for (size_t i = 0; waiting && i < live->plan.count; i++) {
        struct delta_file *file = &live->details[i];
        if (!file->action->deletions.storage || delivery_can_skip(delivery, &live->listed.files[i]))
            continue;
        if (file->vector_file)
            waiting[count++] = file;
        else if (!decode(file, TEXT(""), pool, err))
            return false;
    }
    struct source_file *needed =
        waiting ? delta_pool_take(pool, count * sizeof *needed, err) : NULL;
    if (!needed)
        return false;
    qsort(waiting, count, sizeof(void *), by_vector_file);
    struct source_plan plan = {.files = needed};
    for (size_t i = 0; i < count; i++)
        if (!i || waiting[i]->vector_file != waiting[i - 1]->vector_file)
            needed[plan.count++] = waiting[i]->vector_file->file;
    struct vector_reading reading = {
        .sink = {.open_file = vectors_open_file,
                 .bytes = vectors_bytes,
                 .close_file = vectors_close_file},
        .pool = pool,
        .next = waiting,
    };
    bool read = file_source_read(files, delivery->fetch, &plan, &reading.sink, err);
    heap_region_free(&reading.bytes);
    return read;
}

void live_files_free(struct live_files *live)
{
    for (size_t i = 0; i < live->plan.count; i++)
        if (live->details[i].layout.deleted)
            roaring_bitmap_free((roaring_bitmap_t *)live->details[i].layout.deleted);
    delta_state_free(&live->state);
}
