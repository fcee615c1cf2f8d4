/* Keeps the draft small while the rows stream in. delta.h gives an overview. */
#include "daemon/build/rows/delta.h"

#include "daemon/build/match/sections.h"

/* Comparing is given up once this share of the base's rows, and most of those read, differ. */
enum { GIVE_UP_SHARE = 16, FEWEST_TO_GIVE_UP = 1000 };

static bool log_row(struct delta *delta, row_id row, uint64_t input_line, struct error *err)
{
    if (delta->log_size + VARINT_MAX > delta->log.capacity &&
        !region_reserve(&delta->log, delta->log_size + VARINT_MAX, err))
        return false;
    uint64_t step = row > delta->last_logged ? (row - delta->last_logged) << 1
                                             : (delta->last_logged - row) << 1 | 1;
    delta->log_size =
        (size_t)(varint_put(delta->log.data + delta->log_size, step) - delta->log.data);
    delta->last_logged = row;
    return line_map_add(&delta->logged_lines, input_line, err);
}

row_id delta_next_logged(const struct delta *delta, struct log_cursor *cursor)
{
    if (cursor->offset == delta->log_size)
        return NO_ROW;
    const char *at = delta->log.data + cursor->offset;
    uint64_t step = varint_take(&at);
    cursor->offset = (size_t)(at - delta->log.data);
    return cursor->row = step & 1 ? cursor->row - (step >> 1) : cursor->row + (step >> 1);
}

bool delta_check_unpacked(const struct delta *delta, struct error *err)
{
    return (!delta->unpacked.failed || error_no_memory(err)) &&
           image_check_intact(delta->base->image, err);
}

static bool draft_record(struct delta *delta, struct record record, uint64_t input_line,
                         struct error *err)
{
    struct draft *draft = delta->draft;
    return records_copy(&draft->records, &record, NULL, draft->values, input_line, err);
}

static bool draft_base_row(struct delta *delta, row_id row, uint64_t input_line, struct error *err)
{
    struct record record = rows_unpack(delta->base->image, row, &delta->unpacked);
    return delta_check_unpacked(delta, err) && draft_record(delta, record, input_line, err);
}

/* Each row goes back to its line, so that the order and the messages are those of a whole read. */
static bool put_back_left_out(struct delta *delta, const struct old_records *drafted,
                              struct error *err)
{
    struct draft *draft = delta->draft;
    struct log_cursor cursor = {0};
    struct line_map_walk logged_lines = {.lines = &delta->logged_lines};
    struct line_map_walk drafted_lines = {.lines = &drafted->list.lines};
    row_id row = delta_next_logged(delta, &cursor);
    uint64_t row_line = line_map_next(&logged_lines);
    for (size_t offset = FIRST_RECORD;;) {
        bool has_record = offset < drafted->list.end;
        uint64_t line = has_record ? line_map_next(&drafted_lines) : UINT64_MAX;
        for (; row && row_line <= line; row = delta_next_logged(delta, &cursor)) {
            if (delta_is_marked(delta, row, ROW_STAYS) &&
                !draft_base_row(delta, row, row_line, err))
                return false;
            row_line = line_map_next(&logged_lines);
        }
        if (!has_record)
            return true;
        struct record record = record_at(drafted->list.memory.data + offset);
        offset = (size_t)(record.end - drafted->list.memory.data);
        if (!records_copy(&draft->records, &record, &drafted->dictionary, draft->values, line, err))
            return false;
    }
}

static bool add_untouched(struct delta *delta, struct error *err)
{
    const struct image *base = delta->base->image;
    struct row_cursor cursor = {0};
    for (row_id row; (row = rows_next(base, &cursor, &delta->unpacked));)
        if (!delta_is_marked(delta, row, ROW_DRAFTED) && !draft_base_row(delta, row, 0, err))
            return false;
    return delta_check_unpacked(delta, err);
}

static void forget_marks(struct delta *delta)
{
    for (size_t i = 0; i < MOST_LAYERS; i++)
        region_free(&delta->marks[i]);
    region_free(&delta->log);
    region_free(&delta->logged_lines.runs);
    delta->staying = delta->log_size = 0;
}

static bool make_whole(struct delta *delta, struct error *err)
{
    bool done = true;
    if (delta->mode == DELTA_INCREMENT) {
        done = add_untouched(delta, err);
    } else if (delta->staying) {
        struct old_records drafted;
        done = records_take_out(&delta->draft->records, delta->draft->slots, &drafted, err) &&
               put_back_left_out(delta, &drafted, err);
        old_records_free(&drafted);
    }
    delta->mode = DELTA_WHOLE;
    forget_marks(delta);
    return done;
}

static bool take_for_increment(struct delta *delta, const struct record_match *match,
                               struct error *err)
{
    if (match->row && !delta_is_marked(delta, match->row, ROW_DRAFTED)) {
        delta_set_mark(delta, match->row, ROW_DRAFTED, true);
        if (!log_row(delta, match->row, 0, err) || !draft_record(delta, match->earlier, 0, err))
            return false;
    }
    return draft_record(delta, match->record, match->input_line, err);
}

static bool take_for_changes(struct delta *delta, const struct record_match *match,
                             struct error *err)
{
    row_id row = match->row;
    if (row && !delta_is_marked(delta, row, ROW_DRAFTED)) {
        bool was_left_out = delta_is_marked(delta, row, ROW_STAYS);
        if (!was_left_out && match_is_equal(match)) {
            delta_set_mark(delta, row, ROW_STAYS, true);
            return log_row(delta, row, match->input_line, err);
        }
        delta_set_mark(delta, row, ROW_STAYS, false);
        delta_set_mark(delta, row, ROW_DRAFTED, true);
        if (was_left_out && !draft_record(delta, match->earlier, match->input_line, err))
            return false;
    }
    return draft_record(delta, match->record, match->input_line, err);
}

static bool has_other_names(struct text notes)
{
    for (struct key_note note; note_next(&notes, &note);)
        if (note_is_name(&note))
            return true;
    return false;
}

/* Whether it repeats a key that was left out, in a way that may be refused. The message then needs
 * the earlier row's line. */
static bool may_conflict(const struct delta *delta, const struct record_match *match)
{
    const struct draft *draft = delta->draft;
    if (!match->row || !delta_is_marked(delta, match->row, ROW_STAYS) || match_is_equal(match))
        return false;
    return draft->rules->on_duplicate == DUPLICATE_REJECT ||
           (draft->style.parts > 1 && !key_is_removal(&match->record.key) &&
            !text_equal(match->record.key.notes, match->earlier.key.notes));
}

/* Keys such as (a-b, c) and (a, b-c) join to one text. With different ranges they are different
 * rows, so only a look at the whole table finds them, and refuses them. */
static bool may_join_another(const struct key_style *style, const struct record_match *match)
{
    return style->matching.range_parts && !match_is_equal(match) &&
           match_key_division(style, &match->record.key);
}

static bool needs_whole(const struct delta *delta, const struct record_match *match)
{
    uint64_t drafted = delta->draft->records.count;
    return has_other_names(match->record.key.notes) ||
           may_join_another(&delta->draft->style, match) ||
           (delta->mode == DELTA_CHANGES &&
            (may_conflict(delta, match) ||
             (drafted > delta->staying &&
              drafted > delta->base->image->rows / GIVE_UP_SHARE + FEWEST_TO_GIVE_UP)));
}

static bool take_record(struct matcher *matcher, const struct record_match *match,
                        struct error *err)
{
    struct delta *delta = CONTAINER_OF(matcher, struct delta, matcher);
    if (delta->mode != DELTA_WHOLE && UNLIKELY(needs_whole(delta, match)) &&
        !make_whole(delta, err))
        return false;
    switch (delta->mode) {
    case DELTA_CHANGES:
        return take_for_changes(delta, match, err);
    case DELTA_INCREMENT:
        return take_for_increment(delta, match, err);
    case DELTA_WHOLE:
        break;
    }
    return draft_record(delta, match->record, match->input_line, err);
}

bool delta_reserve_marks(struct delta *delta, struct error *err)
{
    for (size_t i = 0; i < delta->base->count; i++) {
        delta->marks[i].folder = delta->draft->folder;
        if (!region_reserve(&delta->marks[i], delta->base->layers[i]->bytes.text.size / 8 + 1, err))
            return false;
    }
    return true;
}

/* Whether a layer under the draft's rules may lie on the base, given the right columns. */
static bool rules_fit_base(const struct delta *delta)
{
    const struct image *base = delta->base->image;
    const struct draft *draft = delta->draft;
    const struct row_header *header = row_top_layer(base)->header;
    return base->layer_count < MOST_LAYERS && header->format > 1 &&
           (header->flags & IMAGE_RULES) == draft_rule_flags(draft) &&
           base->key_count == draft->style.parts &&
           text_equal(base->key_separator, draft->style.separator);
}

bool delta_fits_base(const struct delta *delta, const struct draft_columns *columns)
{
    const struct image *base = delta->base->image;
    if (!rules_fit_base(delta) || columns->count < base->column_count)
        return false;
    for (uint32_t column = 0; column < base->column_count; column++)
        if (!text_equal(base->column_names[column], columns->names[column]))
            return false;
    /* The base's reverse index is of its own value column. */
    return columns->value == base->value_column || !base->reversible ||
           (base->value_column == NO_COLUMN && columns->value >= base->column_count);
}

bool delta_start(struct delta *delta, struct draft *draft, const struct layer_stack *base,
                 bool is_increment, struct error *err)
{
    delta->draft = draft;
    delta->base = base;
    delta->log.folder = delta->logged_lines.runs.folder = draft->folder;
    bool fits = rules_fit_base(delta);
    bool streams =
        fits && !draft->rules->unique_values && !row_image_of(base->image)->has_other_names;
    if (fits)
        draft->seed = row_top_layer(base->image)->index.seed;
    if (!streams && !is_increment)
        return true;
    delta->mode = is_increment ? DELTA_INCREMENT : DELTA_CHANGES;
    delta->matcher.take = take_record;
    matcher_start(&delta->matcher, base->image, draft->records.collected);
    return delta_reserve_marks(delta, err) && (streams || make_whole(delta, err));
}

bool delta_end(struct delta *delta, const struct draft_columns *columns, struct error *err)
{
    if (delta->mode != DELTA_WHOLE && !matcher_flush(&delta->matcher, err))
        return false;
    if (delta->mode == DELTA_WHOLE)
        return true;
    /* A table that has lost most of its rows is smaller by itself than its tombstones would be. */
    bool is_worth_it =
        delta->mode == DELTA_INCREMENT || delta->staying >= delta->base->image->rows / 2;
    return (is_worth_it && delta_fits_base(delta, columns)) || make_whole(delta, err);
}

void delta_free(struct delta *delta)
{
    forget_marks(delta);
    matcher_free(&delta->matcher);
    buffer_free(&delta->unpacked);
}
