/*
 * When a version's layers are merged. A new version is *packed* before it is saved, so that its
 * plain layer is never written; that takes about as long as its build did. Longer merges, which
 * rewrite what is saved already, are *compactions*, and the table's merge job does them. New
 * versions go on being packed above a compaction, so a long one does not let the stack grow.
 *
 * A merge runs without a lock. Its result then takes the place of its layers in the serving and the
 * newest version, whichever those are by then.
 */
#include "daemon/base/log.h"
#include "daemon/build/pack/merge.h"
#include "daemon/versions/private.h"
#include "proto/timestamp.h"

enum {
    /* A layer is merged with those above it unless it is this many times their size. */
    GROWTH = 4,
    BASE_SHARE = 8,                   /* the same for the base */
    HIGHEST_MERGED = MOST_LAYERS - 3, /* leaves room for a packed layer and a build on top */
    /* A lookup steps over each deleted range that covers its key. */
    MOST_DELETED_DEPTH = 16,
    SMALL_MERGE = 256 << 10,
    WORKING_ROOM = 12 << 20, /* that a merge takes beside its result, and some for requests */
    MOST_LARGE_MERGES = 2,   /* of each sort, in all tables; they take save threads and memory */
    LARGEST_PACKED_ON_DISK = 64 << 20, /* a larger layer is saved first, by a mere rename */
    TURN_MS = 50,
    PATIENCE_MS = 1000, /* how long a new version waits for its turn before it is saved plain */
    FIRST_RETRY_MS = 1000,
    LONGEST_RETRY_MS = 512 * 1000,
};

static uint64_t size_from(const struct layer_stack *stack, size_t first)
{
    uint64_t size = 0;
    for (size_t i = first; i < stack->count; i++)
        size += stack->layers[i]->bytes.text.size;
    return size;
}

/* The lowest layer to merge, from `floor` up; the count of layers if there is nothing to do. */
static size_t plan(const struct versions *versions, const struct layer_stack *stack, size_t floor)
{
    if (floor >= stack->count || stack->layers[0]->kind != KIND_ROWS || versions->settings->follow)
        return stack->count;
    size_t first = floor;
    while (first + 1 < stack->count && first < HIGHEST_MERGED &&
           layers_entry(versions, stack->layers[first])->is_packed)
        first++;
    while (first > floor && first > 1 &&
           stack->layers[first - 1]->bytes.text.size < GROWTH * size_from(stack, first))
        first--;
    if (floor == 0 && (size_from(stack, 1) > stack->layers[0]->bytes.text.size / BASE_SHARE ||
                       (stack->image && stack->image->deleted_depth > MOST_DELETED_DEPTH)))
        first = 0;
    bool is_done =
        first + 1 == stack->count && layers_entry(versions, stack->layers[first])->is_packed;
    return is_done ? stack->count : first;
}

/* The layer's index plus one; 0 if the stack lacks it. */
static size_t height_of(const struct layer_stack *stack, const struct layer *layer)
{
    size_t height = stack->count;
    while (height && stack->layers[height - 1] != layer)
        height--;
    return height;
}

/* A merge in memory must leave room for the next build, which may take twice as much. */
static struct layer *merge(struct versions *versions, const struct layer_stack *stack, size_t first,
                           const atomic_bool *cancelled, struct error *err)
{
    struct merge_request request = {.stack = stack, .first = first, .cancelled = cancelled};
    uint64_t size = size_from(stack, first);
    bool on_disk = versions->settings->residence == RESIDENCE_DISK ||
                   (size > SMALL_MERGE && memory_used() + WORKING_ROOM + 3 * size > memory_limit());
    lock_release(&versions->lock);
    struct layer *merged = on_disk && versions->folder ? NULL : layers_merge(&request, err);
    if (!merged && versions->folder && (on_disk || err->code == ERROR_OUT_OF_MEMORY)) {
        request.folder = versions->folder;
        merged = layers_merge(&request, err);
    }
    lock_take(&versions->lock);
    return merged;
}

/* Does nothing if the version lacks the layers of `run` from `first` up. */
static bool install(struct versions *versions, struct version_info *info,
                    const struct layer_stack *run, size_t first, struct layer *merged,
                    struct error *err)
{
    if (!info || !info->open)
        return true;
    const struct layer_stack *present = &info->open->stack;
    size_t count = run->count - first;
    size_t end = height_of(present, run->layers[run->count - 1]);
    if (end < count || memcmp(&present->layers[end - count], &run->layers[first],
                              count * sizeof(struct layer *)) != 0)
        return true;
    struct layer_stack stack = {0};
    stack_share(&stack, present, 0, end - count);
    stack_push(&stack, layer_hold(merged));
    stack_share(&stack, present, end, present->count);
    lock_release(&versions->lock);
    bool is_open = stack_open(&stack, err);
    lock_take(&versions->lock);
    bool installed = is_open && swap_layers(versions, info, &stack, err);
    stack_free(&stack);
    return installed;
}

/* A plain layer that had to be saved takes about twice the disk, so old versions give it up too. */
static bool install_in_old_versions(struct versions *versions, const struct layer_stack *run,
                                    struct layer *merged, struct error *err)
{
    const struct history *history = &versions->history;
    size_t first = run->count - 1;
    const struct open_layer *plain = layers_entry(versions, run->layers[first]);
    bool installed = true;
    for (size_t i = history->count; installed && i-- > 0 && plain->file && plain->file->users;) {
        struct version_info *info = history->infos[i];
        if (!info->saved || !listed_files_have(&info->files, plain->file))
            continue;
        struct version *version = open_kept_version(versions, info->id, err);
        installed = version && install(versions, info, run, first, merged, err);
        release_version(versions, version);
    }
    return installed;
}

static void note_outcome(struct versions *versions, bool succeeded, const struct error *err)
{
    if (succeeded) {
        versions->failed_merges = 0;
    } else if (err->code != ERROR_CANCELLED) {
        if (!versions->failed_merges)
            log_event(LEVEL_WARNING, versions->name, "its layers are not merged for now: %s",
                      err->message);
        versions->merge_at =
            monotonic_ms() + back_off(FIRST_RETRY_MS, LONGEST_RETRY_MS, versions->failed_merges++);
    }
}

/* The caller holds `lock`, but not `changing`. */
static void run_merge(struct versions *versions, struct merge_run *run, struct version *version,
                      size_t first)
{
    struct error err = {.code = ERROR_CANCELLED};
    struct layer_stack part = version_hold(version)->stack;
    const struct layer_stack *stack = &part;
    /* A saved plain base is packed alone, so that the result suits every version that has it. */
    const struct open_layer *base = layers_entry(versions, part.layers[0]);
    if (first == 0 && run == &versions->compaction && !base->is_packed && base->file)
        part.count = 1;
    run->top = stack->layers[stack->count - 1];
    run->cancelled = false;
    uint64_t size = size_from(stack, first);
    if (size > SMALL_MERGE) {
        lock_release(&versions->lock);
        retention_make_room(versions, size);
        lock_take(&versions->lock);
    }
    struct layer *merged = merge(versions, stack, first, &run->cancelled, &err);
    lock_release(&versions->lock);
    bool installed = merged && change_begin(versions, &err);
    if (installed) {
        installed =
            install(versions, versions->current, stack, first, merged, &err) &&
            install(versions, versions->history.newest, stack, first, merged, &err) &&
            (first + 1 < stack->count || install_in_old_versions(versions, stack, merged, &err));
        change_end(versions);
    }
    layer_release(merged);
    lock_take(&versions->lock);
    note_outcome(versions, installed, &err);
    run->top = NULL;
    release_version(versions, version);
    disk_tell_soon(versions);
    pthread_cond_broadcast(&versions->changed);
}

/* False if it is large, and has to wait for its turn. */
static bool run_in_turn(struct versions *versions, struct merge_run *run, atomic_uint *large,
                        struct version *version, size_t first)
{
    bool is_large = size_from(&version->stack, first) > SMALL_MERGE;
    bool has_turn = !is_large || atomic_fetch_add(large, 1) < MOST_LARGE_MERGES;
    if (has_turn)
        run_merge(versions, run, version, first);
    if (is_large)
        atomic_fetch_sub(large, 1);
    return has_turn;
}

static bool may_merge(const struct versions *versions)
{
    return !versions->is_stopping && versions->merge_at <= monotonic_ms();
}

/*
 * The lowest layer to merge when a new version is packed. The save waits for this merge, so layers
 * that are much larger than the new one are left to a compaction. If one is running already, only
 * the layers above it are merged.
 */
static size_t plan_packing(const struct versions *versions, const struct layer_stack *stack)
{
    const struct open_layer *top = layers_entry(versions, stack->layers[stack->count - 1]);
    uint64_t size = top->layer->bytes.text.size;
    if (top->file || top->is_packed || (top->layer->bytes.on_disk && size > LARGEST_PACKED_ON_DISK))
        return stack->count;
    size_t floor = height_of(stack, versions->compaction.top);
    size_t first = plan(versions, stack, floor);
    while (!floor && first < HIGHEST_MERGED && size_from(stack, first) > 2 * size + SMALL_MERGE)
        first++;
    return first;
}

bool merge_before_save(struct versions *versions, bool may_put_off)
{
    lock_take(&versions->lock);
    while (versions->packing.top)
        lock_wait(&versions->lock, &versions->changed, NEVER);
    const struct version_info *newest = versions->history.newest;
    struct version *version = newest && !newest->saved && may_merge(versions) ? newest->open : NULL;
    size_t first = version ? plan_packing(versions, &version->stack) : 0;
    bool is_put_off = version && first < version->stack.count &&
                      !run_in_turn(versions, &versions->packing,
                                   &versions->repository->large_packings, version, first) &&
                      may_put_off && monotonic_ms() < versions->published_at + PATIENCE_MS;
    if (is_put_off)
        versions->save_at = monotonic_ms() + TURN_MS;
    lock_release(&versions->lock);
    return !is_put_off;
}

/* A follower needs files with names, which a snapshot of an earlier format does not have. */
static bool lacks_layer_files(const struct versions *versions, const struct version_info *info)
{
    return versions->settings->publish && info && info->open && info->saved && !info->files.count &&
           info->kind != KIND_ROWS;
}

static struct version *version_to_compact(const struct versions *versions, size_t *first)
{
    const struct version_info *candidates[] = {versions->history.newest, versions->current};
    for (size_t i = 0; i < COUNT_OF(candidates); i++) {
        struct version *version = candidates[i] ? candidates[i]->open : NULL;
        if (version && (*first = plan(versions, &version->stack, 0)) < version->stack.count)
            return version;
    }
    return NULL;
}

static bool has_plain_layer(const struct versions *versions, const struct version_info *info)
{
    for (size_t i = 0; info && info->open && i < info->open->stack.count; i++)
        if (!layers_entry(versions, info->open->stack.layers[i])->is_packed)
            return true;
    return false;
}

bool merge_is_due(const struct versions *versions)
{
    return !versions->failed_merges && !versions->settings->follow &&
           (has_plain_layer(versions, versions->history.newest) ||
            has_plain_layer(versions, versions->current));
}

/* A version that is about to be saved gets packed first. */
static bool is_save_due(const struct versions *versions)
{
    const struct version_info *newest = versions->history.newest;
    return versions->packing.top || (newest && newest->open && !newest->saved &&
                                     versions->save_at != NEVER && !versions->failed_saves);
}

int64_t merge_run_job(struct job *job)
{
    struct versions *versions = CONTAINER_OF(job, struct versions, merge_job);
    int64_t due = NEVER;
    size_t first;
    lock_take(&versions->lock);
    struct version *version = version_to_compact(versions, &first);
    if (version && !versions->is_stopping && !is_save_due(versions)) {
        bool has_turn = !may_merge(versions) ||
                        run_in_turn(versions, &versions->compaction,
                                    &versions->repository->large_compactions, version, first);
        due = has_turn ? versions->merge_at : monotonic_ms() + TURN_MS;
    }
    lock_release(&versions->lock);
    return due;
}

static bool has_layer(const struct version_info *info, const struct layer *layer)
{
    return info && info->open && stack_has(&info->open->stack, layer);
}

void merge_review(struct versions *versions)
{
    struct version_info *infos[] = {versions->current, versions->history.newest};
    const struct layer *top = versions->compaction.top;
    if (top && !has_layer(infos[0], top) && !has_layer(infos[1], top))
        versions->compaction.cancelled = true;
    for (size_t i = 0; i < COUNT_OF(infos); i++) {
        if (lacks_layer_files(versions, infos[i])) {
            infos[i]->saved = false;
            disk_schedule(versions, 0);
        }
    }
    size_t first;
    if (!is_save_due(versions) && version_to_compact(versions, &first))
        scheduler_hasten(versions->repository->scheduler, &versions->merge_job, versions->merge_at);
}

bool merge_whole(struct versions *versions, struct version_info *info, struct error *err)
{
    INVARIANT(is_changing(versions));
    if (info->kind != KIND_ROWS)
        return true;
    struct version *version = open_kept_version(versions, info->id, err);
    if (!version)
        return err->code == ERROR_VERSION_GONE;
    /* Even a base may hold rows that later lines of its source replaced, until it is packed. */
    bool merged = version->stack.count == 1 && !has_plain_layer(versions, info);
    struct layer_stack stack = {0};
    if (!merged) {
        versions->packing.cancelled = versions->compaction.cancelled = true;
        merged =
            stack_push(&stack, merge(versions, &version->stack, 0, &versions->is_stopping, err)) &&
            stack_open(&stack, err) && swap_layers(versions, info, &stack, err);
    }
    stack_free(&stack);
    release_version(versions, version);
    return merged;
}
