#include "daemon/build/segments/sort/spill.h"

#include <unistd.h>

enum { SMALLEST_BUFFER = 4 << 10, LARGEST_BUFFER = 64 << 10 };

struct run {
    struct item_input in;
    const struct sort_item *item;
};

/* A binary heap of the runs that have a record left, least first. */
struct merge {
    struct region memory;
    struct run **heap;
    size_t count;
};

bool spill_begin_run(struct spill *spill, const struct workspace *workspace, struct error *err)
{
    if (spill->open)
        return true;
    int fd = workspace_create_file(workspace, err);
    spill->open = fd >= 0;
    return spill->open && output_open(&spill->out, fd, 0, err);
}

bool spill_append(void *context, const struct sort_item *item, struct error *err)
{
    struct spill *spill = context;
    size_t size = item_size(item);
    if (size > spill->largest_item)
        spill->largest_item = size;
    output_append(&spill->out, item, size);
    return output_check(&spill->out, err);
}

bool spill_end_run(struct spill *spill, struct error *err)
{
    output_flush(&spill->out);
    if (!output_check(&spill->out, err) ||
        !region_reserve(&spill->ends, (spill->run_count + 1) * sizeof(uint64_t), err))
        return false;
    ((uint64_t *)spill->ends.data)[spill->run_count++] = output_position(&spill->out);
    return true;
}

void spill_close(struct spill *spill)
{
    if (spill->open)
        close(spill->out.fd);
    output_close(&spill->out);
    region_free(&spill->ends);
    *spill = (struct spill){0};
}

static bool comes_before(const struct run *a, const struct run *b)
{
    uint32_t first = a->item->hash;
    uint32_t second = b->item->hash;
    if (__builtin_expect(first == second, 0))
        return item_compare(a->item, b->item) < 0;
    return first < second;
}

static void sift_down(const struct merge *merge, size_t at)
{
    struct run **heap = merge->heap;
    struct run *sinking = heap[at];
    for (size_t child; (child = 2 * at + 1) < merge->count; at = child) {
        if (child + 1 < merge->count)
            child += comes_before(heap[child + 1], heap[child]);
        if (!comes_before(heap[child], sinking))
            break;
        heap[at] = heap[child];
    }
    heap[at] = sinking;
}

static size_t buffer_size(const struct spill *spill, uint64_t memory)
{
    size_t size = memory / spill->run_count;
    if (size > LARGEST_BUFFER)
        size = LARGEST_BUFFER;
    if (size < SMALLEST_BUFFER)
        size = SMALLEST_BUFFER;
    return size < spill->largest_item ? spill->largest_item : size;
}

/* Which runs to merge, and how. */
struct group {
    const struct spill *spill;
    const struct workspace *workspace;
    size_t first;
    size_t count;
    size_t buffer_size;
};

static bool merge_start(struct merge *merge, const struct group *group, struct error *err)
{
    size_t each = sizeof(struct run) + sizeof(struct run *) + group->buffer_size;
    if (!region_reserve(&merge->memory, group->count * each, err))
        return false;
    struct run *runs = (struct run *)merge->memory.data;
    merge->heap = (struct run **)(runs + group->count);
    char *buffers = (char *)(merge->heap + group->count);
    const uint64_t *ends = (const uint64_t *)group->spill->ends.data;
    for (size_t i = 0; i < group->count; i++) {
        size_t number = group->first + i;
        uint64_t start = number ? ends[number - 1] : 0;
        runs[i].in = (struct item_input){.workspace = group->workspace,
                                         .fd = group->spill->out.fd,
                                         .offset = start,
                                         .end = ends[number],
                                         .consumes = true,
                                         .given_back = start,
                                         .buffer = buffers + i * group->buffer_size,
                                         .capacity = group->buffer_size};
        if (!item_input_next(&runs[i].in, &runs[i].item, err))
            return false;
        if (runs[i].item)
            merge->heap[merge->count++] = &runs[i];
    }
    for (size_t i = merge->count / 2; i-- > 0;)
        sift_down(merge, i);
    return true;
}

static bool merge_all(struct merge *merge, item_visitor *visit, void *context, struct error *err)
{
    while (merge->count > 0) {
        struct run *least = merge->heap[0];
        if (!visit(context, least->item, err) || !item_input_next(&least->in, &least->item, err))
            return false;
        if (!least->item)
            merge->heap[0] = merge->heap[--merge->count];
        sift_down(merge, 0);
    }
    return true;
}

static bool merge_group(const struct group *group, item_visitor *visit, void *context,
                        struct error *err)
{
    struct merge merge = {0};
    bool ok = merge_start(&merge, group, err) && merge_all(&merge, visit, context, err);
    region_free(&merge.memory);
    return ok;
}

/* Replaces each `group.count` runs by one. */
static bool merge_pass(struct spill *spill, struct group group, struct error *err)
{
    struct spill fewer = {0};
    bool ok = true;
    for (; ok && group.first < spill->run_count; group.first += group.count) {
        if (group.count > spill->run_count - group.first)
            group.count = spill->run_count - group.first;
        ok = spill_begin_run(&fewer, group.workspace, err) &&
             merge_group(&group, spill_append, &fewer, err) && spill_end_run(&fewer, err);
    }
    spill_close(spill);
    *spill = fewer;
    return ok;
}

bool spill_merge(struct spill *spill, const struct workspace *workspace, uint64_t memory,
                 item_visitor *visit, void *context, struct error *err)
{
    for (;;) {
        struct group group = {spill, workspace, 0, spill->run_count, buffer_size(spill, memory)};
        size_t affordable = memory / group.buffer_size < 2 ? 2 : memory / group.buffer_size;
        if (group.count <= affordable)
            return merge_group(&group, visit, context, err);
        group.count = affordable;
        if (!merge_pass(spill, group, err))
            return false;
    }
}
