/*
 * The rows are sorted so that each wins over those before it. One sweep then keeps a stack of those
 * that have begun: the top one answers, and when it ends, the next that has not ended takes over.
 * However they overlap, each row is pushed and popped once, and starts at most two intervals.
 */
#include "daemon/build/match/flatten.h"

#include "daemon/build/rows/pairs.h"

/* A row is sorted by seven words: those of its two ends, and whether it is under an alias. */
enum { POINT_WORDS = 3, SORT_WORDS = 2 * POINT_WORDS + 1, LOOK_AHEAD = 16 };

struct sweep {
    struct ranged_row *rows;
    const struct sort_pair *order; /* its minors are the rows' numbers; NULL if they are sorted */
    size_t count;
    struct span bounds; /* of the width */
    unsigned width;
    unsigned row_size;
    bool keeps_empty; /* intervals, since each row must then have one */
    uint32_t *stack;  /* the rows' numbers */
    size_t depth;
    uint32_t tombstones; /* on the stack */
    uint32_t most_tombstones;
    char *starts;
    char *winners;
    struct point last_start;
    struct group_head head;
};

static uint64_t sort_word(const struct ranged_row *row, unsigned word)
{
    const struct span *span = &row->span;
    const uint64_t words[SORT_WORDS] = {span->first.high, span->first.middle, span->first.low,
                                        ~span->last.high, ~span->last.middle, ~span->last.low,
                                        !row->is_alias};
    return words[word];
}

/* Sorts rows that agree before this word. */
static void sort_from_word(const struct ranged_row *rows, struct sort_pair *order, size_t count,
                           unsigned word)
{
    uint64_t differing = 0;
    for (; !differing && word < SORT_WORDS; word++) {
        for (size_t i = 0; i < count; i++) {
            order[i].major = sort_word(&rows[order[i].minor], word);
            differing |= order[i].major ^ order[0].major;
        }
    }
    if (differing)
        pairs_sort(order, count);
    for (size_t first = 0, end = 0; word < SORT_WORDS && first < count; first = end) {
        while (end < count && order[end].major == order[first].major)
            end++;
        if (end - first > 1)
            sort_from_word(rows, order + first, end - first, word);
    }
}

static bool is_sorted(const struct ranged_row *rows, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (!span_wins(&rows[i].span, &rows[i - 1].span))
            return false;
    return true;
}

static bool sort_rows(struct sweep *sweep, struct region *room, struct error *err)
{
    if (is_sorted(sweep->rows, sweep->count))
        return true;
    if (!region_reserve(room, sweep->count * sizeof(struct sort_pair), err))
        return false;
    struct sort_pair *order = (struct sort_pair *)room->data;
    for (size_t i = 0; i < sweep->count; i++)
        order[i].minor = i;
    sort_from_word(sweep->rows, order, sweep->count, 0);
    sweep->order = order;
    return true;
}

static void prefetch_row(const struct sweep *sweep, size_t number)
{
    __builtin_prefetch(&sweep->rows[number]);
    __builtin_prefetch((const char *)&sweep->rows[number + 1] - 1);
}

/* The number of the row at this place in the order, for a walk that goes on to the next. */
static uint32_t row_in_order(const struct sweep *sweep, size_t place)
{
    if (!sweep->order)
        return (uint32_t)place;
    if (place + LOOK_AHEAD < sweep->count)
        prefetch_row(sweep, sweep->order[place + LOOK_AHEAD].minor);
    return (uint32_t)sweep->order[place].minor;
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
            if (--sweep->depth > LOOK_AHEAD)
                prefetch_row(sweep, sweep->stack[sweep->depth - LOOK_AHEAD]);
        }
        start_interval(sweep, next);
    }
}

static void sweep_rows(struct sweep *sweep)
{
    for (size_t place = 0; place < sweep->count; place++) {
        uint32_t i = row_in_order(sweep, place);
        struct point first = clipped(sweep, &sweep->rows[i]).first;
        end_rows_before(sweep, first);
        struct ranged_row *top = top_row(sweep);
        if (top && !top->is_covered && !sweep->keeps_empty) {
            top->is_covered = true;
            sweep->head.covered++;
        }
        sweep->stack[sweep->depth++] = i;
        sweep->tombstones += sweep->rows[i].is_tombstone;
        if (sweep->tombstones > sweep->most_tombstones)
            sweep->most_tombstones = sweep->tombstones;
        start_interval(sweep, first);
    }
    end_rows_before(sweep, sweep->bounds.last);
}

static void write_directory(char *level, uint32_t size, unsigned width)
{
    for (; size > NODE_POINTS; size = level_size(size, 1)) {
        char *above = level + (size_t)size * width;
        for (size_t i = 0; i < level_size(size, 1); i++)
            memcpy(above + i * width, level + i * NODE_POINTS * width, width);
        level = above;
    }
}

static void write_covered(const struct sweep *sweep, char *group, const struct group_layout *at)
{
    const size_t width = sweep->width;
    uint32_t *reaches = sweep->stack;
    char *lasts = group + at->lasts;
    for (uint32_t place = 0, number = 0; number < sweep->head.covered; place++) {
        struct ranged_row *row = &sweep->rows[row_in_order(sweep, place)];
        if (!row->is_covered)
            continue;
        row->is_covered = false;
        struct span span = clipped(sweep, row);
        point_store(group + at->firsts + number * width, span.first, width);
        point_store(lasts + number * width, span.last, width);
        put_row(group + at->covered_rows + (size_t)number * sweep->row_size, row->offset,
                sweep->row_size);
        uint32_t farthest = number;
        for (uint32_t step = 1; number & step; step *= 2) {
            struct point last = point_load(lasts + farthest * width, width);
            if (stored_is_after(lasts + reaches[number - step] * width, &last, width))
                farthest = reaches[number - step];
        }
        reaches[number++] = farthest;
    }
    memcpy(group + at->reaches, reaches, at->covered_rows - at->reaches);
}

/* The sweep has put the starts at `swept`, before their number told where they belong. */
static bool append_group(struct flattener *flattener, struct text name, const struct sweep *sweep,
                         uint64_t swept, struct error *err)
{
    struct group_layout at = group_layout_of(flattener->out.data + flattener->size, sweep->head,
                                             sweep->width, sweep->row_size);
    if (!region_reserve(&flattener->out, flattener->size + at.end, err))
        return false;
    char *group = flattener->out.data + flattener->size;
    flattener->size += at.end;
    memcpy(group, &sweep->head, sizeof sweep->head);
    bytes_put(group + sizeof sweep->head, name);
    if (swept != at.starts)
        memmove(group + at.starts, group + swept, (size_t)sweep->head.count * sweep->width);
    write_directory(group + at.starts, sweep->head.count, sweep->width);
    memcpy(group + at.rows, sweep->winners, at.firsts - at.rows);
    write_covered(sweep, group, &at);
    return true;
}

bool flatten_group(struct flattener *flattener, struct text name, unsigned width,
                   struct ranged_row *rows, size_t count, struct error *err)
{
    if (count > INT32_MAX)
        return error_set(err, ERROR_BAD_DATA, "one key has more than %d ranges", INT32_MAX);
    struct group_head most = {.name_size = (uint32_t)name.size, .count = (uint32_t)(2 * count)};
    if (!region_reserve(
            &flattener->out,
            flattener->size + sizeof most + name.size + 2 * CACHE_LINE + 2 * count * width, err) ||
        !region_reserve(&flattener->stack, count * sizeof(uint32_t), err) ||
        !region_reserve(&flattener->winners, 2 * count * flattener->row_size, err))
        return false;
    char *group = flattener->out.data + flattener->size;
    uint64_t swept = group_layout_of(group, most, width, flattener->row_size).starts;
    struct sweep sweep = {
        .rows = rows,
        .count = count,
        .most_tombstones = flattener->deleted_depth,
        .bounds = width_span(width),
        .width = width,
        .row_size = flattener->row_size,
        .keeps_empty = !flattener->lists_covered,
        .stack = (uint32_t *)flattener->stack.data,
        .starts = group + swept,
        .winners = flattener->winners.data,
        .head.name_size = most.name_size,
    };
    if (!sort_rows(&sweep, &flattener->order, err))
        return false;
    sweep_rows(&sweep);
    flattener->deleted_depth = sweep.most_tombstones;
    return append_group(flattener, name, &sweep, swept, err);
}

void flattener_rest(struct flattener *flattener)
{
    region_free(&flattener->order);
    region_free(&flattener->stack);
    region_free(&flattener->winners);
}
