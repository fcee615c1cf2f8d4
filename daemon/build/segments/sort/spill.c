#include "daemon/build/segments/sort/spill.h"

enum { SMALLEST_BUFFER = 4 << 10, LARGEST_BUFFER = 64 << 10 };

struct spill_run {
    struct item_input in;
    const struct sort_item *item;
};

/* A binary heap of the runs that have an item left, least first. */
struct run_heap {
    struct spill_run **runs;
    size_t count;
};

bool spill_begin_run(struct spill *spill, struct error *err)
{
    return spill->run_count > 0 || output_create(&spill->out, spill->workspace, err);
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
    output_close(&spill->out);
    region_free(&spill->ends);
}

static bool comes_before(const struct spill_run *a, const struct spill_run *b)
{
    uint32_t first = a->item->hash;
    uint32_t second = b->item->hash;
    if (__builtin_expect(first == second, 0))
        return item_compare(a->item, b->item) < 0;
    return first < second;
}

static void sift_down(struct run_heap heap, size_t at)
{
    struct spill_run *sinking = heap.runs[at];
    for (size_t child; (child = 2 * at + 1) < heap.count; at = child) {
        if (child + 1 < heap.count)
            child += comes_before(heap.runs[child + 1], heap.runs[child]);
        if (!comes_before(heap.runs[child], sinking))
            break;
        heap.runs[at] = heap.runs[child];
    }
    heap.runs[at] = sinking;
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

static bool drain_heap(struct run_heap heap, item_visitor *visit, void *context, struct error *err)
{
    for (size_t i = heap.count / 2; i-- > 0;)
        sift_down(heap, i);
    while (heap.count > 0) {
        struct spill_run *least = heap.runs[0];
        if (!visit(context, least->item, err) || !item_input_next(&least->in, &least->item, err))
            return false;
        if (!least->item)
            heap.runs[0] = heap.runs[--heap.count];
        sift_down(heap, 0);
    }
    return true;
}

/* Merges `count` runs from `first` on, with a buffer of `capacity` bytes for each. */
static bool merge_runs(const struct spill *spill, size_t first, size_t count, size_t capacity,
                       item_visitor *visit, void *context, struct error *err)
{
    struct region memory = {0};
    size_t each = sizeof(struct spill_run) + sizeof(struct spill_run *) + capacity;
    if (!region_reserve(&memory, count * each, err))
        return false;
    struct spill_run *runs = (struct spill_run *)memory.data;
    struct run_heap heap = {.runs = (struct spill_run **)(runs + count)};
    char *buffers = (char *)(heap.runs + count);
    const uint64_t *ends = (const uint64_t *)spill->ends.data;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        uint64_t start = first + i > 0 ? ends[first + i - 1] : 0;
        runs[i].in = (struct item_input){.workspace = spill->workspace,
                                         .fd = spill->out.fd,
                                         .offset = start,
                                         .end = ends[first + i],
                                         .punch_holes = true,
                                         .punched = start,
                                         .buffer = buffers + i * capacity,
                                         .capacity = capacity};
        ok = item_input_next(&runs[i].in, &runs[i].item, err);
        if (runs[i].item)
            heap.runs[heap.count++] = &runs[i];
    }
    ok = ok && drain_heap(heap, visit, context, err);
    region_free(&memory);
    return ok;
}

bool spill_merge(struct spill *spill, uint64_t memory, item_visitor *visit, void *context,
                 struct error *err)
{
    for (bool ok = true; ok;) {
        size_t capacity = buffer_size(spill, memory);
        size_t fan_in = memory / capacity < 2 ? 2 : memory / capacity;
        if (spill->run_count <= fan_in)
            return merge_runs(spill, 0, spill->run_count, capacity, visit, context, err);

        /* There is no memory to read all runs at once, so each `fan_in` of them become one. */
        struct spill fewer = {.workspace = spill->workspace};
        for (size_t first = 0; ok && first < spill->run_count; first += fan_in) {
            size_t left = spill->run_count - first;
            ok = spill_begin_run(&fewer, err) &&
                 merge_runs(spill, first, left < fan_in ? left : fan_in, capacity, spill_append,
                            &fewer, err) &&
                 spill_end_run(&fewer, err);
        }
        spill_close(spill);
        *spill = fewer;
    }
    return false;
}
