#include "tests/unit/support/table_fixture.h"

#include <stdarg.h>
#include <stdio.h>

enum { MOST_CELLS = 64, LONGEST_ROW = 8192 };

static bool start_build(struct fixture *fixture)
{
    if (!fixture->limits.key)
        fixture->limits = DEFAULT_LIMITS;
    if (!fixture->rules.key_separator)
        fixture->rules.key_separator = "-";
    if (fixture->builder)
        return true;
    fixture->builder = builder_create(&fixture->rules, &fixture->limits, &fixture->err);
    if (!fixture->builder)
        return false;
    builder_use_cores(fixture->builder, fixture->cores);
    builder_use_disk(fixture->builder, fixture->folder);
    return true;
}

static bool close_file(struct fixture *fixture)
{
    struct row_sink *sink = builder_sink(fixture->builder);
    bool was_open = fixture->file_open;
    fixture->file_open = false;
    return !was_open || sink->close_file(sink, &fixture->err);
}

static bool open_file(struct fixture *fixture, const char *name)
{
    struct row_sink *sink = builder_sink(fixture->builder);
    fixture->line = 0;
    fixture->file_open = close_file(fixture) && sink->open_file(sink, name, &fixture->err);
    return fixture->file_open;
}

static struct cell cell_of(struct text text)
{
    static const char marks[] = "#@~_";
    static const enum cell_kind kinds[] = {CELL_NUMBER, CELL_JSON, CELL_NULL, CELL_BLANK};
    const char *mark = text.size ? strchr(marks, text.data[0]) : NULL;
    if (mark)
        return (struct cell){{text.data + 1, text.size - 1}, 0, kinds[mark - marks]};
    for (size_t i = 0; i < text.size; i++)
        if (strchr("\"\\\n\t", text.data[i]))
            return (struct cell){text, 0, CELL_TEXT};
    return (struct cell){text, 0, CELL_PLAIN};
}

bool fixture_add(struct fixture *fixture, const char *row)
{
    if (!start_build(fixture))
        return false;
    if (row[0] == '>')
        return open_file(fixture, row + 2);
    if (!fixture->file_open && !open_file(fixture, "t"))
        return false;
    struct row_sink *sink = builder_sink(fixture->builder);
    fixture->line++;
    if (!row[0])
        return true;
    if (row[0] == '-')
        return sink->remove(sink, text_of(row + 2), &fixture->err);

    struct cell cells[MOST_CELLS];
    size_t count = 0;
    struct text rest = text_of(row);
    for (struct text piece, name; text_split(&rest, ';', &piece);) {
        text_split(&piece, '=', &name);
        cells[count] = cell_of(piece);
        if (!sink->column(sink, name, &cells[count].column, &fixture->err))
            return false;
        count += cells[count].column != COLUMN_IGNORED;
    }
    return sink->row(sink, cells, count, fixture->line, &fixture->err);
}

bool fixture_addf(struct fixture *fixture, const char *format, ...)
{
    char row[LONGEST_ROW];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(row, sizeof row, format, arguments);
    va_end(arguments);
    return fixture_add(fixture, row);
}

bool fixture_finish(struct fixture *fixture)
{
    if (!start_build(fixture) || !close_file(fixture) ||
        !builder_finish(fixture->builder, &fixture->stack, &fixture->counts, &fixture->err))
        return false;
    builder_free(fixture->builder);
    fixture->builder = NULL;
    fixture->table = fixture->stack.image;
    fixture->size = stack_size(&fixture->stack);
    return true;
}

bool fixture_build(struct fixture *fixture, const char *const *rows)
{
    fixture_clear(fixture);
    for (; *rows; rows++)
        if (!fixture_add(fixture, *rows))
            return false;
    return fixture_finish(fixture);
}

static void drop_table(struct fixture *fixture)
{
    fixture->table = NULL;
    stack_free(&fixture->stack);
    stack_free(&fixture->base);
}

static bool build_on_table(struct fixture *fixture, bool is_increment)
{
    stack_free(&fixture->base);
    fixture->base = fixture->stack;
    fixture->stack = (struct layer_stack){0};
    fixture->table = NULL;
    return start_build(fixture) &&
           builder_use_base(fixture->builder, &fixture->base, is_increment, &fixture->err);
}

bool fixture_reseed(struct fixture *fixture)
{
    return build_on_table(fixture, true);
}

bool fixture_replace(struct fixture *fixture)
{
    return build_on_table(fixture, false);
}

static const char *answer(struct fixture *fixture, row_id row, const struct projection *projection)
{
    const struct image *table = fixture->table;
    struct projection usual = {table->value_column == NO_COLUMN ? PROJECT_ROW : PROJECT_COLUMN,
                               &table->value_column, 1};
    if (row == NO_ROW)
        return "miss";
    buffer_clear(&fixture->out);
    table->ops->write_answer(table, row, projection ? projection : &usual, &fixture->out);
    return buffer_string(&fixture->out);
}

static row_id find(struct fixture *fixture, const char *key)
{
    row_id row;
    struct text text = text_of(key);
    fixture->table->ops->find(fixture->table, &text, 1, &row, &fixture->scratch);
    return row;
}

const char *fixture_get(struct fixture *fixture, const char *key)
{
    return answer(fixture, find(fixture, key), NULL);
}

const char *fixture_get_parts(struct fixture *fixture, const char *first, const char *second)
{
    const struct image *table = fixture->table;
    struct text parts[] = {text_of(first), text_of(second)};
    return answer(fixture, table->ops->find_parts(table, parts, &fixture->scratch), NULL);
}

const char *fixture_get_columns(struct fixture *fixture, const char *key, const char *columns)
{
    uint32_t numbers[MOST_CELLS];
    size_t count = 0;
    struct text rest = text_of(columns);
    for (struct text name; text_split(&rest, ',', &name); count++) {
        numbers[count] = image_column(fixture->table, name);
        if (numbers[count] == NO_COLUMN)
            return "no such column";
    }
    struct projection projection = {count == 1 ? PROJECT_COLUMN : PROJECT_COLUMNS, numbers, count};
    return answer(fixture, find(fixture, key), &projection);
}

static struct buffer *next_word(struct fixture *fixture, bool first)
{
    if (!first)
        buffer_append_byte(&fixture->out, ' ');
    return &fixture->out;
}

const char *fixture_keys(struct fixture *fixture)
{
    const struct image *table = fixture->table;
    struct row_cursor cursor = {0};
    buffer_clear(&fixture->out);
    for (row_id row, seen = 0; (row = table->ops->next(table, &cursor, &fixture->scratch)); seen++)
        table->ops->write_key(table, row, next_word(fixture, !seen));
    return buffer_string(&fixture->out);
}

const char *fixture_columns(struct fixture *fixture)
{
    buffer_clear(&fixture->out);
    for (uint32_t i = 0; i < fixture->table->column_count; i++)
        buffer_append_text(next_word(fixture, !i), fixture->table->column_names[i]);
    return buffer_string(&fixture->out);
}

const char *fixture_reverse(struct fixture *fixture, const char *value)
{
    const struct image *table = fixture->table;
    struct reverse_cursor cursor;
    table->ops->reverse_find(table, (struct text[]){text_of(value)}, 1, &cursor, &fixture->scratch);
    buffer_clear(&fixture->out);
    for (row_id row, seen = 0; (row = table->ops->reverse_next(table, &cursor, &fixture->scratch));
         seen++)
        table->ops->write_key(table, row, next_word(fixture, !seen));
    return buffer_string(&fixture->out);
}

void fixture_clear(struct fixture *fixture)
{
    builder_free(fixture->builder);
    drop_table(fixture);
    buffer_free(&fixture->out);
    buffer_free(&fixture->scratch);
    fixture->builder = NULL;
    fixture->file_open = false;
}
