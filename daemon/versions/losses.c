#include "daemon/versions/losses.h"

#include <stdio.h>
#include <stdlib.h>

#include "proto/digest.h"
#include "proto/image/rows/stack.h"

enum {
    MOST_EXAMPLES = 3,
    MANY_VALUES = 20,
    /* An ordinary edit may clear a column with fewer filled cells, such as a few remarks. */
    MANY_CELLS = 20,
};

/* A count of keys, and the rows of the first few in the old table. */
struct key_tally {
    uint64_t count;
    row_id examples[MOST_EXAMPLES];
};

/* One column of the old table, counted over the keys that the new one has kept. */
struct watched_column {
    bool is_watched;
    uint32_t successor; /* the new table's column, or NO_COLUMN */
    uint64_t filled;
    struct key_tally emptied;
    uint64_t values[MANY_VALUES]; /* the hashes of its first different values */
    unsigned value_count;
};

/* One column of the new table, likewise. */
struct successor_column {
    uint64_t filled_in;       /* the number of the last kept key that had it filled */
    struct key_tally holders; /* of its first value */
    uint64_t first_value;
    bool varies;
};

/* The columns from `first` up to `end`. */
struct column_range {
    uint32_t first;
    uint32_t end;
};

struct loss_count {
    const struct image *before;
    const struct image *after;
    double share;
    /* If `after` is `before` with one more layer: that layer alone. Its keys are compared first,
     * since no other row can have lost anything. */
    struct image *changes;
    bool has_read_changes;
    struct row_cursor cursor;
    uint64_t kept;
    struct key_tally gone;
    struct watched_column *watched;      /* by the old table's columns */
    struct successor_column *successors; /* by the new table's */
    struct column_range old_columns;
    struct column_range new_columns;
    struct buffer keys;
    struct buffer cell;
    struct buffer scratch;
};

static void tally_key(struct key_tally *tally, row_id row)
{
    if (tally->count < MOST_EXAMPLES)
        tally->examples[tally->count] = row;
    tally->count++;
}

static bool is_spreadsheet_error(struct text text)
{
    static const char *const errors[] = {"#N/A",    "#REF!", "#VALUE!", "#NAME?",
                                         "#DIV/0!", "#NUM!", "#NULL!",  "#ERROR!"};
    for (size_t i = 0; i < COUNT_OF(errors); i++)
        if (text_is(text, errors[i]))
            return true;
    return false;
}

/* Null, blank text, a spreadsheet's error and an array of only nulls and blanks hold nothing. */
static bool is_filled(struct text json)
{
    if (json.size > 2 && json.data[0] == '"' && json.data[1] == '#')
        return !is_spreadsheet_error((struct text){json.data + 1, json.size - 2});
    bool in_string = false;
    for (const char *at = json.data; at < json.data + json.size; at++) {
        if (*at == '"')
            in_string = !in_string;
        else if (!in_string && *at == 'n')
            at += strlen("ull");
        else if (in_string ? *at != ' ' : *at != '[' && *at != ',' && *at != ']')
            return true;
    }
    return false;
}

/* Moves `*column` to the row's next filled cell in the range, and leaves its JSON in `cell`. */
static bool find_filled_cell(const struct image *image, row_id row, uint32_t *column, uint32_t end,
                             struct cell_cursor *cursor, struct buffer *cell)
{
    for (; *column < end; ++*column) {
        cell->size = 0;
        if (!image->ops->write_cell(image, row, *column, cursor, cell))
            *column += cursor->absent;
        else if (is_filled(buffer_text(cell)))
            return true;
    }
    return false;
}

static void note_new_cell(struct loss_count *count, struct successor_column *column, row_id old_row)
{
    column->filled_in = count->kept;
    if (column->varies)
        return;
    uint64_t value = digest_of(buffer_text(&count->cell)).low;
    if (!column->holders.count)
        column->first_value = value;
    column->varies = value != column->first_value;
    tally_key(&column->holders, old_row);
}

static void note_old_cell(struct loss_count *count, struct watched_column *column, row_id row)
{
    column->filled++;
    if (column->successor == NO_COLUMN ||
        count->successors[column->successor].filled_in != count->kept)
        tally_key(&column->emptied, row);
    if (column->value_count == MANY_VALUES)
        return;
    uint64_t value = digest_of(buffer_text(&count->cell)).low;
    for (unsigned i = 0; i < column->value_count; i++)
        if (column->values[i] == value)
            return;
    column->values[column->value_count++] = value;
}

/* Each row is read in its own order of columns, so that a reordered file costs no more. */
static void compare_rows(struct loss_count *count, row_id old_row, row_id new_row)
{
    count->kept++;
    struct cell_cursor cursor = {0};
    for (uint32_t column = count->new_columns.first; find_filled_cell(
             count->after, new_row, &column, count->new_columns.end, &cursor, &count->cell);
         column++)
        note_new_cell(count, &count->successors[column], old_row);
    cursor = (struct cell_cursor){0};
    for (uint32_t column = count->old_columns.first; find_filled_cell(
             count->before, old_row, &column, count->old_columns.end, &cursor, &count->cell);
         column++)
        if (count->watched[column].is_watched)
            note_old_cell(count, &count->watched[column], old_row);
}

static bool has_failed(const struct loss_count *count)
{
    return count->keys.failed || count->cell.failed || count->scratch.failed;
}

/* The next old row to compare. */
static row_id next_old_row(struct loss_count *count)
{
    const struct image *before = count->before;
    if (!count->changes || count->has_read_changes)
        return before->ops->next(before, &count->cursor, &count->scratch);
    row_id old_row = NO_ROW;
    for (row_id row;
         !old_row && (row = stack_next_record(count->changes, &count->cursor, &count->scratch));) {
        struct text key = rows_unpack_key(count->changes, row, &count->scratch);
        rows_find_keys(before, &key, 1, &old_row);
    }
    return old_row;
}

static bool was_compared(const struct loss_count *count, row_id new_row)
{
    return count->has_read_changes &&
           (new_row == NO_ROW || row_layer_number(new_row) == count->after->layer_count - 1);
}

/* Looks up the next window of old keys in the new table. False once there are none. */
static bool compare_window(struct loss_count *count)
{
    const struct image *before = count->before;
    row_id old_rows[IMAGE_WINDOW];
    row_id new_rows[IMAGE_WINDOW];
    struct text keys[IMAGE_WINDOW];
    size_t size = 0;
    count->keys.size = 0;
    while (size < IMAGE_WINDOW && (old_rows[size] = next_old_row(count))) {
        size_t start = count->keys.size;
        before->ops->write_key(before, old_rows[size], &count->keys);
        keys[size++].size = count->keys.size - start;
    }
    if (size == 0 || has_failed(count))
        return false;
    const char *at = buffer_text(&count->keys).data;
    for (size_t i = 0; i < size; at += keys[i++].size)
        keys[i].data = at;
    count->after->ops->find(count->after, keys, size, new_rows, &count->scratch);
    for (size_t i = 0; i < size && !has_failed(count); i++) {
        if (was_compared(count, new_rows[i]))
            continue;
        if (new_rows[i] == NO_ROW)
            tally_key(&count->gone, old_rows[i]);
        else
            compare_rows(count, old_rows[i], new_rows[i]);
    }
    return true;
}

static bool compare_changes(struct loss_count *count, struct error *err)
{
    const struct image *after = count->after;
    if (!rows_extend(after, count->before) || after->value_column != count->before->value_column)
        return true;
    count->changes = row_image_open(&after->layers[after->layer_count - 1], 1, err);
    while (count->changes && compare_window(count))
        ;
    count->has_read_changes = true;
    count->cursor = (struct row_cursor){0};
    return count->changes;
}

static bool exceeds_share(const struct loss_count *count, uint64_t lost, uint64_t out_of)
{
    return lost && (double)lost / (double)out_of > count->share;
}

/* A row that has not changed adds at most one value to a column that has only one. */
static bool keeps_variety(const struct loss_count *count, const struct watched_column *column)
{
    return count->successors[column->successor].varies ||
           (count->has_read_changes && column->value_count + 1 < MANY_VALUES);
}

/* Whether there is no great loss even if every row that is still to be read, and may have changed,
 * is lost. */
static bool is_sure_to_pass(const struct loss_count *count)
{
    uint64_t unread =
        count->has_read_changes ? 0 : count->before->rows - count->kept - count->gone.count;
    if (exceeds_share(count, count->gone.count + unread, count->before->rows))
        return false;
    for (uint32_t i = count->old_columns.first; i < count->old_columns.end; i++) {
        const struct watched_column *column = &count->watched[i];
        if (column->is_watched &&
            (column->successor == NO_COLUMN || !keeps_variety(count, column) ||
             exceeds_share(count, column->emptied.count + unread, column->filled + unread)))
            return false;
    }
    return true;
}

static void write_examples(struct loss_count *count, const struct key_tally *tally,
                           char examples[EXAMPLES_SIZE])
{
    examples[0] = '\0';
    for (size_t i = 0; i < tally->count && i < MOST_EXAMPLES; i++) {
        size_t used = strlen(examples);
        count->cell.size = 0;
        count->before->ops->write_key(count->before, tally->examples[i], &count->cell);
        snprintf(examples + used, EXAMPLES_SIZE - used, "%s%s", i ? ", " : "",
                 QUOTED(buffer_text(&count->cell)));
    }
}

static void write_only_value(struct loss_count *count, uint32_t column, struct loss *loss)
{
    const struct image *after = count->after;
    row_id row = NO_ROW;
    count->keys.size = count->cell.size = 0;
    count->before->ops->write_key(count->before, count->successors[column].holders.examples[0],
                                  &count->keys);
    after->ops->find(after, &(struct text){count->keys.data, count->keys.size}, 1, &row,
                     &count->scratch);
    if (row != NO_ROW)
        after->ops->write_cell(after, row, column, &(struct cell_cursor){0}, &count->cell);
    struct text json = buffer_text(&count->cell);
    if (json.size >= 2 && json.data[0] == '"')
        json = (struct text){json.data + 1, json.size - 2};
    error_quote(loss->only_value, json);
}

static void judge_column(struct loss_count *count, uint32_t number, struct loss *loss)
{
    const struct watched_column *column = &count->watched[number];
    const struct successor_column *successor =
        column->successor == NO_COLUMN ? NULL : &count->successors[column->successor];
    bool matters = column->filled >= MANY_CELLS || 2 * column->filled >= count->kept;
    if (matters && exceeds_share(count, column->emptied.count, column->filled)) {
        *loss = (struct loss){LOSS_CELLS, column->emptied.count, .out_of = column->filled};
        write_examples(count, &column->emptied, loss->examples);
    } else if (column->value_count == MANY_VALUES && successor && successor->holders.count &&
               !successor->varies) {
        *loss = (struct loss){LOSS_VARIETY, column->filled, .out_of = column->filled};
        write_examples(count, &successor->holders, loss->examples);
        write_only_value(count, column->successor, loss);
    }
    error_quote(loss->column, count->before->column_names[number]);
}

static void judge(struct loss_count *count, struct loss *loss)
{
    if (exceeds_share(count, count->gone.count, count->before->rows)) {
        *loss = (struct loss){LOSS_KEYS, count->gone.count, .out_of = count->before->rows};
        write_examples(count, &count->gone, loss->examples);
    }
    for (uint32_t i = count->old_columns.first; i < count->old_columns.end && !loss->kind; i++)
        if (count->watched[i].is_watched)
            judge_column(count, i, loss);
}

/* A column that the `columns` setting no longer names was given up on purpose. */
static bool is_wanted(const struct row_rules *rules, struct text name)
{
    for (size_t i = 0; i < rules->columns.count; i++)
        if (name_matches_loosely(name, text_of(rules->columns.names[i])))
            return true;
    return rules->columns.count == 0;
}

/* Chooses the columns that a plain lookup gives, and finds each one's successor. */
static void watch_columns(struct loss_count *count, const struct row_rules *rules)
{
    const struct image *before = count->before;
    const struct image *after = count->after;
    uint32_t value = after->value_column;
    if (value != NO_COLUMN) {
        uint32_t former = image_column(before, after->column_names[value]);
        former = former == NO_COLUMN ? before->value_column : former;
        if (former == NO_COLUMN)
            return;
        count->watched[former] = (struct watched_column){.is_watched = true, .successor = value};
        count->old_columns = (struct column_range){former, former + 1};
        count->new_columns = (struct column_range){value, value + 1};
        return;
    }
    uint32_t only = before->value_column;
    count->old_columns = only == NO_COLUMN
                             ? (struct column_range){before->key_count, before->column_count}
                             : (struct column_range){only, only + 1};
    count->new_columns = (struct column_range){after->key_count, after->column_count};
    for (uint32_t i = count->old_columns.first; i < count->old_columns.end; i++) {
        struct text name = before->column_names[i];
        count->watched[i].is_watched = i >= before->key_count && is_wanted(rules, name);
        count->watched[i].successor = image_column(after, name);
    }
}

static bool finish_count(struct loss_count *count, bool allocated, struct error *err)
{
    bool counted = allocated && !has_failed(count);
    if (count->changes)
        count->changes->ops->close(count->changes);
    free(count->watched);
    free(count->successors);
    buffer_free(&count->keys);
    buffer_free(&count->cell);
    buffer_free(&count->scratch);
    return (counted || error_no_memory(err)) && image_check_intact(count->before, err) &&
           image_check_intact(count->after, err);
}

bool loss_find(const struct image *before, const struct image *after, const struct row_rules *rules,
               double share, struct loss *loss, struct error *err)
{
    *loss = (struct loss){.kind = LOSS_NONE};
    struct loss_count count = {
        .before = before,
        .after = after,
        .share = share,
        .watched = calloc(before->column_count, sizeof *count.watched),
        .successors = calloc(after->column_count, sizeof *count.successors),
    };
    if (!count.watched || !count.successors)
        return finish_count(&count, false, err);
    watch_columns(&count, rules);
    if (!compare_changes(&count, err))
        return finish_count(&count, false, err);
    while (compare_window(&count))
        if (is_sure_to_pass(&count))
            return finish_count(&count, true, err);
    judge(&count, loss);
    return finish_count(&count, true, err);
}

bool loss_find_examples(const struct image *before, const struct image *after,
                        char examples[EXAMPLES_SIZE], struct error *err)
{
    struct loss_count count = {.before = before, .after = after};
    while (count.gone.count < MOST_EXAMPLES && compare_window(&count))
        ;
    write_examples(&count, &count.gone, examples);
    return finish_count(&count, true, err);
}
