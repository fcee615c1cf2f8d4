/* Makes the layer of what differs between a finished image and its base. See delta.h. */
#include "daemon/build/rows/delta.h"

/* A whole table becomes a base of its own if more than this share of its rows differs. */
enum { LAYER_SHARE = 4 };

struct layering {
    struct matcher matcher;
    struct delta *delta;
    const struct image *base;
    struct stack_below below;
    uint64_t most_records;
};

static bool is_too_large(const struct layering *layering)
{
    return layering->delta->draft->records.count > layering->most_records;
}

static void hide(struct layering *layering, struct record record)
{
    layering->below.hidden_rows++;
    layering->below.hidden_sum += record_hash(record, NULL, layering->matcher.waiting.collected);
}

static bool keep_if_changed(struct matcher *matcher, const struct record_match *match,
                            struct error *err)
{
    struct layering *layering = CONTAINER_OF(matcher, struct layering, matcher);
    struct draft *draft = layering->delta->draft;
    if (match->row)
        delta_set_mark(layering->delta, match->row, ROW_STAYS, true);
    if (match_is_equal(match))
        return true;
    if (match->row)
        hide(layering, match->earlier);
    return records_copy(&draft->records, &match->record, NULL, draft->values, 0, err);
}

static bool add_changed_rows(struct layering *layering, const struct image *image,
                             struct error *err)
{
    struct delta *delta = layering->delta;
    struct matcher *matcher = &layering->matcher;
    struct row_cursor cursor = {0};
    for (row_id row;
         !is_too_large(layering) && (row = rows_next(image, &cursor, &delta->unpacked));) {
        struct record record = rows_unpack(image, row, &delta->unpacked);
        if (delta->unpacked.failed)
            return error_no_memory(err);
        if (!records_copy(&matcher->waiting, &record, NULL, delta->draft->values, 0, err) ||
            !matcher_added(matcher, 0, err))
            return false;
    }
    return matcher_flush(matcher, err);
}

static bool add_tombstone(struct layering *layering, row_id row, struct error *err)
{
    static const char removed[] = {NOTE_REMOVED};
    struct delta *delta = layering->delta;
    struct record record = rows_unpack(layering->base, row, &delta->unpacked);
    if (!delta_check_unpacked(delta, err))
        return false;
    hide(layering, record);
    struct row_key key = {record.key.text, {removed, sizeof removed}, false};
    return records_append(&delta->draft->records, &key, delta->draft->values, 0, 0, err);
}

static bool add_tombstones(struct layering *layering, struct error *err)
{
    struct delta *delta = layering->delta;
    struct log_cursor touched = {0};
    struct row_cursor all = {0};
    /* The count of the rows that stay tells when the last of the others has been found. */
    for (uint64_t left = layering->base->rows - delta->staying; left && !is_too_large(layering);) {
        row_id row = delta->mode == DELTA_INCREMENT
                         ? delta_next_logged(delta, &touched)
                         : rows_next(layering->base, &all, &delta->unpacked);
        if (!row)
            break;
        if (delta_is_marked(delta, row, ROW_STAYS))
            continue;
        if (!add_tombstone(layering, row, err))
            return false;
        left--;
    }
    return delta_check_unpacked(delta, err);
}

static bool stack_on_base(struct layering *layering, const struct draft_columns *columns,
                          struct layer_stack *stack, struct error *err)
{
    struct draft *draft = layering->delta->draft;
    const struct layer_stack *base = layering->delta->base;
    bool is_same = !draft->records.count && columns->count == base->image->column_count &&
                   columns->value == base->image->value_column;
    stack_free(stack);
    stack_share(stack, base, 0, base->count);
    return (is_same || stack_push(stack, draft_finish(draft, columns, &layering->below, err))) &&
           stack_open(stack, err);
}

bool delta_layer(struct delta *delta, const struct draft_columns *columns,
                 struct layer_stack *stack, struct error *err)
{
    if (!delta->base || !delta_fits_base(delta, columns))
        return true;
    struct draft *draft = delta->draft;
    const struct image *base = delta->base->image;
    struct layering layering = {
        .matcher.take = keep_if_changed,
        .delta = delta,
        .base = base,
        .below = {base->rows, .sum = row_top_layer(base)->header->sum},
        .most_records = delta->mode == DELTA_WHOLE ? stack->image->rows / LAYER_SHARE : UINT64_MAX,
    };
    bool collected = draft->records.collected;
    records_free(&draft->records);
    records_init(&draft->records, collected, draft->seed, draft->folder);
    matcher_start(&layering.matcher, base, collected);
    bool done = delta_reserve_marks(delta, err) && add_changed_rows(&layering, stack->image, err) &&
                add_tombstones(&layering, err) &&
                (is_too_large(&layering) || stack_on_base(&layering, columns, stack, err));
    matcher_free(&layering.matcher);
    return done;
}
