#include "daemon/build/segments/sort/spill.h"

#include "proto/bytes.h"

enum { SMALLEST_BUFFER = 4 << 10, LARGEST_BUFFER = 64 << 10 };

struct spill_run {
    struct item_input in;
    const struct sort_item *item;
};

/*
 * A tournament among the runs' next items. Node N has the children 2N and 2N + 1, the runs are the
 * leaves from `count` on, and each other node keeps who lost there. Unlike a heap, it takes a fixed
 * path for each item, with no branch on their order.
 */
struct tournament {
    struct spill_run *runs;
    size_t count;
    uint64_t *losers;
};

/* An entrant is its item's hash above the number of its run, so that one comparison decides. */
enum { RUN_BITS = 31 };
#define RUN_ENDED UINT64_MAX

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
    memcpy(output_room(&spill->out, size), item, size);
    spill->out.size += size;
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

static struct spill_run *run_of(const struct tournament *tournament, uint64_t entrant)
{
    return &tournament->runs[entrant % (UINT64_C(1) << RUN_BITS)];
}

static inline uint64_t entrant_of(const struct tournament *tournament, size_t run)
{
    const struct sort_item *item = tournament->runs[run].item;
    return item ? (uint64_t)item->hash << RUN_BITS | run : RUN_ENDED;
}

/* Leaves the loser at the node, and returns the winner. */
static inline uint64_t play(const struct tournament *tournament, size_t node, uint64_t a,
                            uint64_t b)
{
    uint64_t winner = a < b ? a : b;
    if (UNLIKELY((a ^ b) >> RUN_BITS == 0) && winner != RUN_ENDED)
        winner =
            item_compare(run_of(tournament, a)->item, run_of(tournament, b)->item) <= 0 ? a : b;
    tournament->losers[node] = a ^ b ^ winner;
    return winner;
}

static uint64_t play_all_under(const struct tournament *tournament, size_t node)
{
    if (node >= tournament->count)
        return entrant_of(tournament, node - tournament->count);
    return play(tournament, node, play_all_under(tournament, 2 * node),
                play_all_under(tournament, 2 * node + 1));
}

static bool drain_runs(const struct tournament *tournament, item_visitor *visit, void *context,
                       struct error *err)
{
    for (uint64_t winner = play_all_under(tournament, 1); winner != RUN_ENDED;) {
        struct spill_run *run = run_of(tournament, winner);
        if (!visit(context, run->item, err) || !item_input_next(&run->in, &run->item, err))
            return false;
        __builtin_prefetch(run->in.buffer + run->in.at);
        size_t number = (size_t)(run - tournament->runs);
        winner = entrant_of(tournament, number);
        for (size_t node = (tournament->count + number) / 2; node; node /= 2)
            winner = play(tournament, node, winner, tournament->losers[node]);
    }
    return true;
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

/* Merges `count` runs from `first` on, with a buffer of `capacity` bytes for each. */
static bool merge_runs(const struct spill *spill, size_t first, size_t count, size_t capacity,
                       item_visitor *visit, void *context, struct error *err)
{
    struct region memory = {0};
    size_t each = sizeof(struct spill_run) + sizeof(uint64_t) + capacity;
    if (!region_reserve(&memory, count * each, err))
        return false;
    struct spill_run *runs = (struct spill_run *)memory.data;
    struct tournament tournament = {runs, count, (uint64_t *)(runs + count)};
    char *buffers = (char *)(tournament.losers + count);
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
    }
    ok = ok && drain_runs(&tournament, visit, context, err);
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
