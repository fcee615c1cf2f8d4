/*
 * The rows are sorted so that each wins over those before it. One sweep then keeps a stack of those
 * that have begun: the top one answers, and when it ends, the next that has not ended takes over.
 * However they overlap, each row is pushed and popped once, and starts at most two intervals.
 */
#include "daemon/build/match/flatten.h"

struct sweep {
    struct ranged_row *rows;
    struct span bounds; /* of the width */
    unsigned width;
    unsigned row_size;
    bool keeps_empty; /* intervals, since each row must then have one */
    uint32_t *stack;
    size_t depth;
    uint32_t tombstones; /* on the stack */
    uint32_t most_tombstones;
    char *starts;
    char *winners;
    struct point last_start;
    struct group_head head;
};

static bool row_wins(const struct ranged_row *a, const struct ranged_row *b)
{
    return span_wins(&a->span, &b->span);
}

static void swap_rows(struct ranged_row *a, struct ranged_row *b)
{
    struct ranged_row moving = *a;
    *a = *b;
    *b = moving;
}

/* A quicksort, since qsort would allocate outside the memory budget. Its pivots are random, so that
 * no file can make it slow. No two rows are equal. */
static void sort_rows(struct ranged_row *rows, size_t count, uint64_t random)
{
    while (count > 1) {
        random = random * 6364136223846793005 + 1442695040888963407;
        swap_rows(&rows[(random >> 32) % count], &rows[count - 1]);
        size_t losers = 0;
        for (size_t i = 0; i < count - 1; i++)
            if (row_wins(&rows[count - 1], &rows[i]))
                swap_rows(&rows[losers++], &rows[i]);
        swap_rows(&rows[losers], &rows[count - 1]);
        sort_rows(rows, losers, ~random);
        rows += losers + 1;
        count -= losers + 1;
    }
}

static bool is_sorted(const struct ranged_row *rows, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (!row_wins(&rows[i], &rows[i - 1]))
            return false;
    return true;
}

static char *put_row(char *at, uint64_t offset, unsigned row_size)
{
    offset = htole64(offset);
    memcpy(at, &offset, row_size);
    return at + row_size;
}

static struct span clipped(const struct sweep *sweep, const struct ranged_row *row)
{
    struct span span = row->span;
    const struct span *bounds = &sweep->bounds;
    return (struct span){point_less(span.first, bounds->first) ? bounds->first : span.first,
                         point_less(bounds->last, span.last) ? bounds->last : span.last};
}

static struct ranged_row *top_row(const struct sweep *sweep)
{
    return sweep->depth ? &sweep->rows[sweep->stack[sweep->depth - 1]] : NULL;
}

/* Starts an interval for the row that is now on top. */
static void start_interval(struct sweep *sweep, struct point start)
{
    size_t number = sweep->head.count;
    number -= number && !sweep->keeps_empty && point_equal(start, sweep->last_start);
    point_store(sweep->starts + number * sweep->width, start, sweep->width);
    put_row(sweep->winners + number * sweep->row_size, sweep->depth ? top_row(sweep)->offset : 0,
            sweep->row_size);
    sweep->head.count = (uint32_t)number + 1;
    sweep->last_start = start;
}

static void end_rows_before(struct sweep *sweep, struct point point)
{
    while (sweep->depth && point_less(top_row(sweep)->span.last, point)) {
        struct point next = point_after(top_row(sweep)->span.last);
        while (sweep->depth && point_less(top_row(sweep)->span.last, next)) {
            sweep->tombstones -= top_row(sweep)->is_tombstone;
            sweep->depth--;
        }
        start_interval(sweep, next);
    }
}

static void sweep_rows(struct sweep *sweep, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct point first = clipped(sweep, &sweep->rows[i]).first;
        end_rows_before(sweep, first);
        struct ranged_row *top = top_row(sweep);
        if (top && !top->is_covered && !sweep->keeps_empty) {
            top->is_covered = true;
            sweep->head.covered++;
        }
        sweep->stack[sweep->depth++] = (uint32_t)i;
        sweep->tombstones += sweep->rows[i].is_tombstone;
        if (sweep->tombstones > sweep->most_tombstones)
            sweep->most_tombstones = sweep->tombstones;
        start_interval(sweep, first);
    }
    end_rows_before(sweep, sweep->bounds.last);
}

static void write_directory(uint32_t *entries, unsigned bits, const char *starts, uint32_t count)
{
    uint32_t below = 0;
    for (uint64_t entry = 1; entry <= UINT64_C(1) << bits; entry++) {
        struct point last = {.low = (entry << (32 - bits)) - 1};
        while (below < count &&
               !stored_is_after(starts + (size_t)below * WIDTH_IPV4, &last, WIDTH_IPV4))
            below++;
        entries[entry] = below;
    }
}

static void write_covered(const struct sweep *sweep, size_t count, char *firsts)
{
    const unsigned width = sweep->width;
    const size_t size = (size_t)sweep->head.covered * width;
    uint32_t *farthest =
        sweep->stack; /* for each node of the tree, the row that reaches furthest */
    for (size_t i = 0, number = 0; number < sweep->head.covered && i < count; i++) {
        if (!sweep->rows[i].is_covered)
            continue;
        sweep->rows[i].is_covered = false;
        struct span span = clipped(sweep, &sweep->rows[i]);
        char *at = firsts + number * width;
        point_store(at, span.first, width);
        point_store(at + size, span.last, width);
        put_row(firsts + 3 * size + number * sweep->row_size, sweep->rows[i].offset,
                sweep->row_size);
        size_t best = i;
        for (size_t step = 1; number & step; step *= 2)
            if (point_less(sweep->rows[best].span.last,
                           sweep->rows[farthest[number - step]].span.last))
                best = farthest[number - step];
        point_store(at + 2 * size, clipped(sweep, &sweep->rows[best]).last, width);
        farthest[number++] = (uint32_t)best;
    }
}

bool flatten_group(struct flattener *flattener, struct text name, unsigned width,
                   struct ranged_row *rows, size_t count, struct error *err)
{
    if (count > INT32_MAX)
        return error_set(err, ERROR_BAD_DATA, "one key has more than %d ranges", INT32_MAX);
    if (!region_reserve(&flattener->stack, count * sizeof(uint32_t), err) ||
        !region_reserve(&flattener->starts, 2 * count * width, err) ||
        !region_reserve(&flattener->winners, 2 * count * flattener->row_size, err))
        return false;
    if (!is_sorted(rows, count))
        sort_rows(rows, count, flattener->seed);
    struct sweep sweep = {
        .rows = rows,
        .most_tombstones = flattener->deleted_depth,
        .bounds = width_span(width),
        .width = width,
        .row_size = flattener->row_size,
        .keeps_empty = !flattener->lists_covered,
        .stack = (uint32_t *)flattener->stack.data,
        .starts = flattener->starts.data,
        .winners = flattener->winners.data,
        .head.name_size = (uint32_t)name.size,
    };
    sweep_rows(&sweep, count);
    flattener->deleted_depth = sweep.most_tombstones;

    struct group_layout at = group_layout_of(sweep.head, width, sweep.row_size);
    if (!region_reserve(&flattener->out, flattener->size + at.end, err))
        return false;
    char *group = flattener->out.data + flattener->size;
    flattener->size += at.end;
    memcpy(group, &sweep.head, sizeof sweep.head);
    bytes_put(group + sizeof sweep.head, name);
    if (at.directory_bits)
        write_directory((uint32_t *)(group + at.directory), at.directory_bits, sweep.starts,
                        sweep.head.count);
    memcpy(group + at.starts, sweep.starts, at.rows - at.starts);
    memcpy(group + at.rows, sweep.winners, at.firsts - at.rows);
    write_covered(&sweep, count, group + at.firsts);
    return true;
}

void flattener_free(struct flattener *flattener)
{
    region_free(&flattener->out);
    region_free(&flattener->stack);
    region_free(&flattener->starts);
    region_free(&flattener->winners);
}
