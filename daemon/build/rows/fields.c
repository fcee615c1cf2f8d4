/* A file's side of columns.h: its fields, and which column each one takes. */
#include "daemon/build/rows/columns_inside.h"

enum { LONGEST_NAME = 64 << 10 };

struct field {
    struct buffer name;
    uint32_t column; /* in `known`, or NO_COLUMN */
    bool used;
};

void columns_forget_fields(struct columns *columns)
{
    for (uint32_t i = 0; i < columns->field_count; i++)
        buffer_free(&columns->fields[i].name);
    columns->field_count = columns->unused_fields = 0;
    interner_free(&columns->field_names);
}

void columns_open_file(struct columns *columns)
{
    columns_forget_fields(columns);
    columns->file++;
    columns->contested = false;
    buffer_clear(&columns->listed_in_file);
}

static bool add_field(struct columns *columns, struct text name, uint32_t column, struct error *err)
{
    uint32_t number = columns->field_count;
    if (number >= columns->limits->columns || columns->field_names.size > INTERNER_CAPACITY)
        return columns_refuse_more(columns, err);
    if (!array_make_room(&columns->fields, number, sizeof *columns->fields) ||
        !array_make_room(&columns->numbers, number, sizeof *columns->numbers))
        return error_no_memory(err);
    columns->fields[columns->field_count++] = (struct field){.column = column};
    columns->unused_fields++;
    columns->contested |= columns->known[column].taken_in == columns->file;
    columns->known[column].taken_in = columns->file;
    return name_set(&columns->fields[number].name, name, err) &&
           interner_add(&columns->field_names, 0, name, number, err);
}

bool columns_field(struct columns *columns, struct text name, uint32_t *field, struct error *err)
{
    const struct interned *seen = interner_find(&columns->field_names, 0, name);
    if (seen) {
        *field = seen->number;
        return true;
    }
    mentions_add(&columns->listed_in_file, name);
    mentions_add(&columns->listed, name);

    uint32_t column = columns_find(columns, name, columns->known_count);
    if (column == NO_COLUMN && columns->rules->columns.count) {
        *field = COLUMN_IGNORED;
        return true;
    }
    if (name.size > LONGEST_NAME)
        return error_set(err, ERROR_BAD_DATA,
                         "the name of column %s is longer than 64 KiB; name the columns to keep in "
                         "`columns`",
                         QUOTED(name));
    if (column == NO_COLUMN) {
        column = columns->known_count;
        if (!columns_introduce(columns, NULL, name, err))
            return false;
    }
    *field = columns->field_count;
    return add_field(columns, name, column, err);
}

static bool rules_name_exactly(const struct row_rules *rules, struct text name)
{
    for (size_t i = 0; i < rules->columns.count; i++)
        if (text_is(name, rules->columns.names[i]))
            return true;
    return rules->value && text_is(name, rules->value);
}

static int claim_of(const struct field *field, const struct column *column)
{
    struct text name = buffer_text(&field->name);
    if (column->setting)
        return text_is(name, column->setting);
    return text_equal(name, buffer_text(&column->name));
}

/* Two fields of one row have taken the same column: the looser match leaves it. */
static bool settle_contest(struct columns *columns, uint32_t holder, uint32_t rival,
                           struct error *err)
{
    struct column *column = &columns->known[columns->fields[holder].column];
    bool rival_wins = claim_of(&columns->fields[rival], column);
    uint32_t loser_number = rival_wins ? holder : rival;
    column->holder = rival_wins ? rival : holder;
    const struct field *winner = &columns->fields[column->holder];
    struct field *loser = &columns->fields[loser_number];
    struct text name = buffer_text(&loser->name);
    if (column->setting && !claim_of(winner, column))
        return error_set(err, ERROR_BAD_DATA,
                         "the columns %s and %s both match %s; spell it in the settings exactly as "
                         "one of them",
                         QUOTED(buffer_text(&winner->name)), QUOTED(name),
                         QUOTED(text_of(column->setting)));
    if (column->setting && !name_set(&column->name, buffer_text(&winner->name), err))
        return false;

    columns->unused_fields += loser->used;
    loser->used = false;
    if (columns->rules->columns.count && !rules_name_exactly(columns->rules, name)) {
        loser->column = NO_COLUMN;
        return true;
    }
    loser->column = columns->known_count;
    return columns_introduce(columns, NULL, name, err);
}

static bool settle_contests(struct columns *columns, const struct cell *cells, size_t count,
                            struct error *err)
{
    columns->row++;
    for (size_t i = 0; i < count; i++) {
        uint32_t field = cells[i].column;
        if (columns->fields[field].column == NO_COLUMN)
            continue;
        struct column *column = &columns->known[columns->fields[field].column];
        if (column->held_in != columns->row) {
            column->held_in = columns->row;
            column->holder = field;
        } else if (!settle_contest(columns, column->holder, field, err)) {
            return false;
        }
    }
    return true;
}

static bool use_field(struct columns *columns, uint32_t number, struct error *err)
{
    struct field *field = &columns->fields[number];
    if (field->used)
        return true;
    field->used = true;
    columns->unused_fields--;
    columns->numbers[number] = COLUMN_IGNORED;
    if (field->column == NO_COLUMN)
        return true;
    struct column *column = &columns->known[field->column];
    if (!columns_use(columns, column, buffer_text(&field->name), err))
        return false;
    columns->numbers[number] = column->number;
    return true;
}

bool columns_meet_row(struct columns *columns, const struct cell *cells, size_t count,
                      struct error *err)
{
    if (columns->contested && !settle_contests(columns, cells, count, err))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!use_field(columns, cells[i].column, err))
            return false;
    return true;
}

bool columns_close_file(struct columns *columns, bool had_rows, struct error *err)
{
    /* A header without rows still says what the columns are. */
    for (uint32_t field = 0; !had_rows && field < columns->field_count; field++)
        if (!use_field(columns, field, err))
            return false;
    for (size_t i = 0; had_rows && i < columns->rules->key.count; i++)
        if (columns->known[i].used_in != columns->file)
            return error_set(err, ERROR_BAD_DATA,
                             "no row has the key column %s; set `key` to one of the columns there "
                             "are: %s",
                             QUOTED(text_of(columns->known[i].setting)),
                             mentions_text(&columns->listed_in_file));
    return true;
}
