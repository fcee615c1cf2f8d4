#include "daemon/build/segments/write/rollup.h"

#include <stdlib.h>

#include "proto/image/segments/layout.h"

enum { LANES = 4, FEW_SEGMENTS = 64 };

typedef int32_t rank_vector __attribute__((vector_size(LANES * sizeof(int32_t))));

struct rollup {
    rollup_visitor *visit;
    void *context;
    struct rollup_row row; /* of the current id; all zeros before the first */
    struct sort_item *id;
    uint32_t *ranks; /* by segment number */
    uint32_t *list;  /* the id's ranks as they came, each once, with LANES to spare */
    bool *listed;    /* by rank */
};

/* Puts each rank after as many as are less than it. Unlike a comparison sort, this has no branch
 * that depends on their order, so nothing is mispredicted. */
static void sort_few(uint32_t *sorted, uint32_t *list, size_t count)
{
    for (size_t i = 0; i < LANES; i++)
        list[count + i] = INT32_MAX;
    for (size_t i = 0; i < count; i += LANES) {
        rank_vector ranks;
        rank_vector less = {0};
        memcpy(&ranks, list + i, sizeof ranks);
        for (size_t other = 0; other < count; other++)
            less -= ranks > (int32_t)list[other];
        for (size_t lane = 0; lane < LANES; lane++)
            sorted[less[lane]] = (uint32_t)ranks[lane];
    }
}

static bool end_row(struct rollup *rollup, struct error *err)
{
    struct rollup_row row = rollup->row;
    uint32_t sorted[FEW_SEGMENTS + 1];
    for (size_t i = 0; i < row.unique_segments; i++)
        rollup->listed[rollup->list[i]] = false;
    bool few = row.unique_segments <= FEW_SEGMENTS;
    if (few)
        sort_few(sorted, rollup->list, row.unique_segments);
    else
        qsort(rollup->list, row.unique_segments, sizeof *rollup->list, segment_rank_compare);
    row.segments = few ? sorted : rollup->list;
    return rollup->visit(rollup->context, &row, err);
}

static bool take_line(void *context, const struct sort_item *line, struct error *err)
{
    struct rollup *rollup = context;
    struct rollup_row *row = &rollup->row;
    if (!row->id || !item_same_id(row->id, line)) {
        if (row->id && !end_row(rollup, err))
            return false;
        memcpy(rollup->id, line, sizeof *line + line->id_size);
        *row = (struct rollup_row){.id = rollup->id};
    }
    size_t count = item_segment_count(line);
    uint32_t unique = row->unique_segments;
    for (size_t i = 0; i < count; i++) {
        uint32_t rank = rollup->ranks[item_segment(line, i)];
        rollup->list[unique] = rank;
        unique += !rollup->listed[rank];
        rollup->listed[rank] = true;
    }
    row->unique_segments = unique;
    row->total_segments += count;
    row->bare_id |= item_has_flag(line, LINE_BARE_ID);
    row->entries += item_has_flag(line, LINE_STARTS);
    return true;
}

bool rollup(struct collector *collector, rollup_visitor *visit, void *context, struct error *err)
{
    size_t count = collector->names.count;
    struct region memory = {0};
    if (!region_reserve(&memory, (2 * count + LANES) * sizeof(uint32_t) + count + MAX_ITEM_SIZE,
                        err))
        return false;
    struct rollup state = {.visit = visit, .context = context};
    state.ranks = (uint32_t *)memory.data;
    state.list = state.ranks + count;
    state.listed = (bool *)(state.list + count + LANES);
    state.id = (struct sort_item *)(state.listed + count);
    for (uint32_t rank = 0; rank < count; rank++)
        state.ranks[((const uint32_t *)collector->names.order.data)[rank]] = rank;

    bool ok = sorter_drain(collector->sorter, take_line, &state, err) &&
              (!state.row.id || end_row(&state, err));
    region_free(&memory);
    return ok;
}
