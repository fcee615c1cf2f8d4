/* Finds rows by value. Each layer has a reverse index of its own, and their results are merged. */
#include "proto/image/rows/reverse.h"

#include "proto/image/rows/checked.h"
#include "proto/image/rows/stack.h"

static bool read_pair(const struct row_layout *layer, uint64_t position, struct sort_pair *pair)
{
    if (!image_bytes_check(layer->bytes, layer->header->reverse.offset + position * sizeof *pair,
                           sizeof *pair))
        return false;
    *pair = reverse_pairs(layer)[position];
    return true;
}

static uint64_t pair_count(const struct row_layout *layer)
{
    return layer->header->reverse.size / sizeof(struct sort_pair);
}

static bool is_less(struct sort_pair a, struct sort_pair b)
{
    return a.major != b.major ? a.major < b.major : a.minor < b.minor;
}

/* How many pairs of the reverse index are less than `bound`. */
static uint64_t count_below(const struct row_layout *layer, struct sort_pair bound)
{
    uint64_t low = 0;
    for (uint64_t high = pair_count(layer); low < high;) {
        uint64_t middle = low + (high - low) / 2;
        struct sort_pair pair;
        if (!read_pair(layer, middle, &pair))
            return 0;
        if (is_less(pair, bound))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Moves one layer's head on to its next row that the table has. */
static void advance_head(const struct image *image, struct reverse_cursor *cursor, size_t number,
                         struct buffer *scratch)
{
    const struct row_layout *layer = &row_image_of(image)->layers[number];
    struct reverse_run *run = &cursor->runs[number];
    struct sort_pair pair;
    while (run->position < run->end && read_pair(layer, run->position++, &pair) &&
           layer_check_record(layer, pair.minor & ROW_MASK, &(uint64_t){0})) {
        run->head = row_in_layer(number, pair.minor & ROW_MASK);
        if (stack_has_row(image, run->head, scratch))
            return;
    }
    run->head = NO_ROW;
}

void rows_reverse_find(const struct image *image, struct text value, struct reverse_cursor *cursor,
                       struct buffer *scratch)
{
    const struct row_layout *layers = row_image_of(image)->layers;
    /* No record starts at 0 or at ROW_MASK, so these two bounds enclose the value's pairs. */
    struct sort_pair low = reverse_pair(layers, value, 0);
    struct sort_pair high = {low.major, low.minor | ROW_MASK};
    for (size_t number = 0; number < image->layer_count; number++) {
        cursor->runs[number].position = count_below(&layers[number], low);
        cursor->runs[number].end = count_below(&layers[number], high);
        advance_head(image, cursor, number, scratch);
    }
}

static bool peek_pair(const struct row_layout *layer, uint64_t position, struct sort_pair *pair)
{
    return position < pair_count(layer) && read_pair(layer, position, pair);
}

bool rows_reverse_next_value(const struct image *image, struct reverse_cursor *cursor,
                             struct sort_pair *value, struct buffer *scratch)
{
    const struct row_layout *layers = row_image_of(image)->layers;
    struct sort_pair pair;
    bool found = false;
    for (size_t number = 0; number < image->layer_count; number++) {
        if (peek_pair(&layers[number], cursor->runs[number].end, &pair) &&
            (!found || is_less(pair, *value))) {
            *value = (struct sort_pair){pair.major, pair.minor & ~ROW_MASK};
            found = true;
        }
    }
    for (size_t number = 0; found && number < image->layer_count; number++) {
        struct reverse_run *run = &cursor->runs[number];
        run->position = run->end;
        while (peek_pair(&layers[number], run->end, &pair) && reverse_same_value(pair, *value))
            run->end++;
        advance_head(image, cursor, number, scratch);
    }
    return found;
}

static bool sorts_before(const struct image *image, row_id a, row_id b, struct buffer *scratch)
{
    scratch->size = 0;
    rows_write_key(image, a, scratch);
    size_t middle = scratch->size;
    rows_write_key(image, b, scratch);
    struct text both = buffer_text(scratch);
    return text_compare((struct text){both.data, middle},
                        (struct text){both.data + middle, both.size - middle}) < 0;
}

row_id rows_reverse_next(const struct image *image, struct reverse_cursor *cursor,
                         struct buffer *scratch)
{
    row_id first = NO_ROW;
    for (size_t number = 0; number < image->layer_count; number++) {
        row_id head = cursor->runs[number].head;
        if (head && (!first || sorts_before(image, head, first, scratch)))
            first = head;
    }
    if (first)
        advance_head(image, cursor, row_layer_number(first), scratch);
    return first;
}
