#include "daemon/build/segments/write/rollup.h"

#include <stdlib.h>

enum { LANES = 4, FEW_SEGMENTS = 64 };

typedef int32_t place_vector __attribute__((vector_size(LANES * sizeof(int32_t))));

struct rollup {
    struct registry *registry;
    struct image_writer *writer;
    struct image_row row; /* of the id in hand; no entries and no segments before the first */
    struct sort_item *id;
    uint32_t *places; /* by segment number */
    uint32_t *list;   /* the id's places as they came, each once, with LANES to spare */
    bool *listed;     /* by place */
};

static int compare_places(const void *a, const void *b)
{
    return (int)*(const uint32_t *)a - (int)*(const uint32_t *)b;
}

/* Each goes after as many as are less than it: no branch depends on their order. */
static void sort_few(uint32_t *sorted, uint32_t *list, size_t count)
{
    for (size_t i = 0; i < LANES; i++)
        list[count + i] = INT32_MAX;
    for (size_t i = 0; i < count; i += LANES) {
        place_vector places;
        place_vector less = {0};
        memcpy(&places, list + i, sizeof places);
        for (size_t other = 0; other < count; other++)
            less -= places > (int32_t)list[other];
        for (size_t lane = 0; lane < LANES; lane++)
            sorted[less[lane]] = (uint32_t)places[lane];
    }
}

static bool end_row(struct rollup *rollup, struct error *err)
{
    struct image_row row = rollup->row;
    uint32_t sorted[FEW_SEGMENTS + 1];
    for (size_t i = 0; i < row.unique_segments; i++)
        rollup->listed[rollup->list[i]] = false;
    if (row.unique_segments <= FEW_SEGMENTS) {
        sort_few(sorted, rollup->list, row.unique_segments);
        row.segments = sorted;
    } else {
        qsort(rollup->list, row.unique_segments, sizeof *rollup->list, compare_places);
        row.segments = rollup->list;
    }
    return registry_key(rollup->registry, row.id, &row.key, err) &&
           image_writer_add(rollup->writer, &row, err);
}

static bool take_line(void *context, const struct sort_item *line, struct error *err)
{
    struct rollup *rollup = context;
    struct image_row *row = &rollup->row;
    if (!row->id || !item_same_id(row->id, line)) {
        if (row->id && !end_row(rollup, err))
            return false;
        memcpy(rollup->id, line, sizeof *line + line->id_size);
        *row = (struct image_row){.id = rollup->id};
    }
    size_t count = item_segment_count(line);
    uint32_t unique = row->unique_segments;
    for (size_t i = 0; i < count; i++) {
        uint32_t place = rollup->places[item_segment(line, i)];
        rollup->list[unique] = place;
        unique += !rollup->listed[place];
        rollup->listed[place] = true;
    }
    row->unique_segments = unique;
    row->total_segments += count;
    row->bare_id |= item_has_bare_id(line);
    row->entries += item_starts_line(line);
    return true;
}

bool rollup(struct sorter *sorter, struct registry *registry, struct image_writer *writer,
            struct error *err)
{
    size_t count = writer->plan.names->count;
    struct region memory = {0};
    if (!region_reserve(&memory, (2 * count + LANES) * sizeof(uint32_t) + count + MAX_ITEM_SIZE,
                        err))
        return false;
    struct rollup state = {.registry = registry, .writer = writer};
    state.places = (uint32_t *)memory.data;
    state.list = state.places + count;
    state.listed = (bool *)(state.list + count + LANES);
    state.id = (struct sort_item *)(state.listed + count);
    for (uint32_t place = 0; place < count; place++)
        state.places[writer->plan.order[place]] = place;

    bool ok =
        sorter_drain(sorter, take_line, &state, err) && (!state.row.id || end_row(&state, err));
    region_free(&memory);
    return ok;
}
