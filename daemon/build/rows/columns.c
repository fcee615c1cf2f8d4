#include "daemon/build/rows/columns.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/reader/json/path.h"

enum { LONGEST_LISTING = 400, LONGEST_NAME = 64 << 10, FIRST_CAPACITY = 8 };

struct known_column {
    const char *setting; /* the name that the rules have for it, or NULL */
    struct buffer name;
    uint32_t number;
    uint32_t first_file; /* the file that brought it, or 0 for a setting */
    uint32_t used_in;    /* the latest file with a row that had it, or 0 */
    uint32_t taken_in;   /* the latest file with a field that took it */
    uint32_t holder;     /* the field that had it in row `held_in` */
    uint64_t held_in;
};

struct file_field {
    struct buffer name;
    uint32_t column; /* in `known`, or NO_COLUMN */
    bool used;
};

/* Makes room for one more. An array's capacity is its count rounded up to a power of two. */
static bool array_make_room(void *array_pointer, uint32_t count, size_t element_size)
{
    if (count && (count < FIRST_CAPACITY || count & (count - 1)))
        return true;
    void *array;
    memcpy(&array, array_pointer, sizeof array);
    array = realloc(array, (count ? 2 * (size_t)count : FIRST_CAPACITY) * element_size);
    if (array)
        memcpy(array_pointer, &array, sizeof array);
    return array != NULL;
}

static bool name_set(struct buffer *name, struct text text, struct error *err)
{
    buffer_clear(name);
    buffer_append_text(name, text);
    return !name->failed || error_no_memory(err);
}

static bool add_column(struct column_map *columns, const char *setting, struct text name,
                       struct error *err)
{
    if (!array_make_room(&columns->known, columns->known_count, sizeof *columns->known))
        return error_no_memory(err);
    struct known_column *column = &columns->known[columns->known_count++];
    *column =
        (struct known_column){.setting = setting, .number = NO_COLUMN, .first_file = columns->file};
    return name_set(&column->name, name, err);
}

static bool refuse_more_columns(const struct column_map *columns, struct error *err)
{
    return error_set(err, ERROR_BAD_DATA,
                     "there are more than %" PRIu64 " columns; name those to keep in `columns`, "
                     "or raise limits.columns",
                     columns->limits->columns);
}

static bool give_number(struct column_map *columns, struct known_column *column, struct error *err)
{
    if (column->number != NO_COLUMN)
        return true;
    if (columns->count >= columns->limits->columns)
        return refuse_more_columns(columns, err);
    column->number = columns->count++;
    const char *value = columns->rules->value;
    if (value && column->setting == value)
        columns->value = column->number;
    return true;
}

static uint32_t find_exactly(const struct column_map *columns, struct text name)
{
    uint32_t found = NO_COLUMN;
    for (uint32_t i = 0; i < columns->known_count; i++) {
        const struct known_column *column = &columns->known[i];
        if (column->setting && text_is(name, column->setting))
            return i;
        if (text_equal(name, buffer_text(&column->name)))
            found = i;
    }
    return found;
}

/* Among the first `count`, of those that are older than this file. */
static uint32_t find_loosely(const struct column_map *columns, struct text name, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        const struct known_column *column = &columns->known[i];
        if (column->first_file && column->first_file == columns->file)
            break;
        if (name_matches_loosely(name, buffer_text(&column->name)))
            return i;
    }
    return NO_COLUMN;
}

/* An index into `known`, or NO_COLUMN. Only the first `loose_count` may match loosely. */
static uint32_t find_column(const struct column_map *columns, struct text name,
                            uint32_t loose_count)
{
    uint32_t found = find_exactly(columns, name);
    return found != NO_COLUMN ? found : find_loosely(columns, name, loose_count);
}

bool columns_init(struct column_map *columns, const struct row_rules *rules,
                  const struct limits *limits, struct error *err)
{
    *columns = (struct column_map){.rules = rules, .limits = limits, .value = NO_COLUMN};
    if (!(columns->typed = allocate(rules->types.count + 1, err)))
        return false;
    for (size_t i = 0; i < rules->key.count; i++)
        if (!add_column(columns, rules->key.names[i], text_of(rules->key.names[i]), err) ||
            !give_number(columns, &columns->known[i], err))
            return false;
    if (rules->value) {
        columns->value = find_column(columns, text_of(rules->value), columns->known_count);
        if (columns->value == NO_COLUMN &&
            !add_column(columns, rules->value, text_of(rules->value), err))
            return false;
    }
    uint32_t always_kept = columns->known_count;
    for (size_t i = 0; i < rules->columns.count; i++) {
        const char *name = rules->columns.names[i];
        if (find_column(columns, text_of(name), always_kept) == NO_COLUMN &&
            !add_column(columns, name, text_of(name), err))
            return false;
    }
    const char *deleting = rules->delete_when.column;
    if (deleting && !add_column(columns, deleting, text_of(deleting), err))
        return false;
    if (deleting)
        columns->known[columns->known_count - 1].number = DELETE_COLUMN;
    return true;
}

/* Adds a name to a list for messages, if it is new there and the list is still short. */
static void list_name(struct buffer *list, struct text name)
{
    if (list->size >= LONGEST_LISTING) {
        if (!text_ends_with(buffer_text(list), "..."))
            buffer_append_string(list, ", ...");
        return;
    }
    char quoted[QUOTED_SIZE];
    error_quote(quoted, name);
    if (!list->size || !memmem(list->data, list->size, quoted, strlen(quoted)))
        buffer_printf(list, "%s%s", list->size ? ", " : "", quoted);
}

static const char *listed_names(struct buffer *list)
{
    const char *names = list->size ? buffer_string(list) : NULL;
    return names ? names : "none";
}

/* Numbers the column. The first file to use it decides its spelling. */
static bool use_column(struct column_map *columns, struct known_column *column, struct text name,
                       struct error *err)
{
    if (!column->used_in && !name_set(&column->name, name, err))
        return false;
    column->used_in = columns->file;
    return give_number(columns, column, err);
}

/* The column that a setting names and that matches the image's column `number`, or NO_COLUMN. */
static uint32_t find_seeded(const struct column_map *columns, const struct image *image,
                            uint32_t number)
{
    for (uint32_t i = 0; i < columns->known_count && columns->known[i].setting; i++)
        if (!columns->known[i].used_in &&
            image_column(image, text_of(columns->known[i].setting)) == number)
            return i;
    return NO_COLUMN;
}

bool columns_seed(struct column_map *columns, const struct image *image, struct error *err)
{
    columns_open_file(columns);
    memset(columns->typed, true, columns->rules->types.count);
    for (uint32_t number = 0; number < image->column_count; number++) {
        struct text name = image->column_names[number];
        uint32_t found = number < image->key_count ? number : find_seeded(columns, image, number);
        if (found == NO_COLUMN) {
            found = columns->known_count;
            if (!add_column(columns, NULL, name, err))
                return false;
        }
        if (!use_column(columns, &columns->known[found], name, err))
            return false;
        if (columns->known[found].number != number)
            return error_set(err, ERROR_INTERNAL, "the table to start from has other columns");
        list_name(&columns->listed, name);
    }
    return true;
}

static void forget_fields(struct column_map *columns)
{
    for (uint32_t i = 0; i < columns->field_count; i++)
        buffer_free(&columns->fields[i].name);
    columns->field_count = columns->unused_fields = 0;
    interner_free(&columns->field_names);
}

void columns_open_file(struct column_map *columns)
{
    forget_fields(columns);
    columns->file++;
    columns->has_conflicts = false;
    columns->only_deletes = columns->rules->delete_when.column;
    buffer_clear(&columns->listed_in_file);
}

static bool add_field(struct column_map *columns, struct text name, uint32_t column,
                      struct error *err)
{
    uint32_t number = columns->field_count;
    if (number >= columns->limits->columns || columns->field_names.size > INTERNER_CAPACITY)
        return refuse_more_columns(columns, err);
    if (!array_make_room(&columns->fields, number, sizeof *columns->fields) ||
        !array_make_room(&columns->numbers, number, sizeof *columns->numbers))
        return error_no_memory(err);
    columns->fields[columns->field_count++] = (struct file_field){.column = column};
    columns->unused_fields++;
    columns->has_conflicts |= columns->known[column].taken_in == columns->file;
    columns->known[column].taken_in = columns->file;
    return name_set(&columns->fields[number].name, name, err) &&
           interner_add(&columns->field_names, 0, name, number, err);
}

/* A type may also be for a part of the column, as "user.photo" is. */
static void note_typed(struct column_map *columns, struct text name)
{
    for (size_t i = 0; i < columns->rules->types.count; i++) {
        struct text typed = text_of(columns->rules->types.pairs[i].name);
        columns->typed[i] |=
            name_matches_loosely(name, typed) || json_path_enters(typed, name, &typed);
    }
}

bool columns_field(struct column_map *columns, struct text name, uint32_t *field, struct error *err)
{
    const struct interned *seen = interner_find(&columns->field_names, 0, name);
    if (seen) {
        *field = seen->number;
        return true;
    }
    list_name(&columns->listed_in_file, name);
    list_name(&columns->listed, name);
    note_typed(columns, name);

    uint32_t column = find_column(columns, name, columns->known_count);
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
        if (!add_column(columns, NULL, name, err))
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

static bool matches_exactly(const struct file_field *field, const struct known_column *column)
{
    struct text name = buffer_text(&field->name);
    if (column->setting)
        return text_is(name, column->setting);
    return text_equal(name, buffer_text(&column->name));
}

/* Two fields of one row have taken the same column: the looser match leaves it. */
static bool resolve_conflict(struct column_map *columns, uint32_t holder, uint32_t rival,
                             struct error *err)
{
    struct known_column *column = &columns->known[columns->fields[holder].column];
    bool rival_wins = matches_exactly(&columns->fields[rival], column);
    uint32_t loser_number = rival_wins ? holder : rival;
    column->holder = rival_wins ? rival : holder;
    const struct file_field *winner = &columns->fields[column->holder];
    struct file_field *loser = &columns->fields[loser_number];
    struct text name = buffer_text(&loser->name);
    if (column->setting && !matches_exactly(winner, column))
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
    return add_column(columns, NULL, name, err);
}

static bool resolve_conflicts(struct column_map *columns, const struct cell *cells, size_t count,
                              struct error *err)
{
    columns->row++;
    for (size_t i = 0; i < count; i++) {
        uint32_t field = cells[i].column;
        if (columns->fields[field].column == NO_COLUMN)
            continue;
        struct known_column *column = &columns->known[columns->fields[field].column];
        if (column->held_in != columns->row) {
            column->held_in = columns->row;
            column->holder = field;
        } else if (!resolve_conflict(columns, column->holder, field, err)) {
            return false;
        }
    }
    return true;
}

static bool use_field(struct column_map *columns, uint32_t number, struct error *err)
{
    struct file_field *field = &columns->fields[number];
    if (field->used)
        return true;
    field->used = true;
    columns->unused_fields--;
    columns->numbers[number] = COLUMN_IGNORED;
    if (field->column == NO_COLUMN)
        return true;
    struct known_column *column = &columns->known[field->column];
    if (!use_column(columns, column, buffer_text(&field->name), err))
        return false;
    columns->numbers[number] = column->number;
    return true;
}

bool columns_map_row(struct column_map *columns, const struct cell *cells, size_t count,
                     struct error *err)
{
    if (columns->has_conflicts && !resolve_conflicts(columns, cells, count, err))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!use_field(columns, cells[i].column, err))
            return false;
    return true;
}

static bool file_lacks_value(const struct column_map *columns)
{
    const struct row_rules *rules = columns->rules;
    if (!rules->value || rules->on_duplicate == DUPLICATE_MERGE || rules->require_value ||
        rules->from_stream || rules->value_optional || columns->only_deletes)
        return false;
    uint32_t value = find_column(columns, text_of(rules->value), columns->known_count);
    return columns->known[value].used_in != columns->file;
}

static bool refuse_without_value(const struct column_map *columns, struct buffer *listed,
                                 struct error *err)
{
    return error_set(err, ERROR_BAD_DATA,
                     "no row has the value column %s; set `value` to one of the columns there are: "
                     "%s",
                     QUOTED(text_of(columns->rules->value)), listed_names(listed));
}

/* JSON rows leave an open end out, and all of a later file's may be open. */
static bool may_be_left_out(const struct column_map *columns, size_t key_column)
{
    const struct known_column *column = &columns->known[key_column];
    return column->used_in && column->setting == columns->rules->range.to;
}

bool columns_close_file(struct column_map *columns, bool had_rows, struct error *err)
{
    /* A header without rows still says what the columns are. */
    for (uint32_t field = 0; !had_rows && field < columns->field_count; field++)
        if (!use_field(columns, field, err))
            return false;
    for (size_t i = 0; had_rows && i < columns->rules->key.count; i++)
        if (columns->known[i].used_in != columns->file && !may_be_left_out(columns, i))
            return error_set(err, ERROR_BAD_DATA,
                             "no row has the key column %s; set `key` to one of the columns there "
                             "are: %s",
                             QUOTED(text_of(columns->known[i].setting)),
                             listed_names(&columns->listed_in_file));
    return !had_rows || !file_lacks_value(columns) ||
           refuse_without_value(columns, &columns->listed_in_file, err);
}

static bool resolve_value(struct column_map *columns, bool had_rows, struct error *err)
{
    struct text name = text_of(columns->rules->value);
    for (uint32_t i = 0; i < columns->known_count; i++)
        if (columns->known[i].used_in && text_equal(name, buffer_text(&columns->known[i].name)))
            columns->value = columns->known[i].number;
    if (columns->value != NO_COLUMN || columns->rules->value_optional)
        return true;
    if (!had_rows)
        return give_number(columns, &columns->known[columns->rules->key.count], err);
    return refuse_without_value(columns, &columns->listed, err);
}

static bool refuse_unknown(struct column_map *columns, const char *setting, const char *name,
                           struct error *err)
{
    return error_set(err, ERROR_BAD_DATA,
                     "no file has the column %s; correct it in `%s`, or remove it. The columns "
                     "there are: %s",
                     QUOTED(text_of(name)), setting, listed_names(&columns->listed));
}

bool columns_finish(struct column_map *columns, bool had_rows, struct error *err)
{
    const struct row_rules *rules = columns->rules;
    if (rules->value && !resolve_value(columns, had_rows, err))
        return false;
    if (!had_rows || rules->from_stream)
        return true;
    for (const struct known_column *column = columns->known;
         column < columns->known + columns->known_count; column++)
        if (column->setting && column->setting != rules->value && column->number == NO_COLUMN)
            return refuse_unknown(columns, "columns", column->setting, err);
    for (size_t i = 0; i < rules->types.count; i++)
        if (!columns->typed[i])
            return refuse_unknown(columns, "types", rules->types.pairs[i].name, err);
    return true;
}

void columns_names(const struct column_map *columns, struct text *names)
{
    for (uint32_t i = 0; i < columns->known_count; i++)
        if (columns->known[i].number < columns->count)
            names[columns->known[i].number] = buffer_text(&columns->known[i].name);
}

void columns_free(struct column_map *columns)
{
    forget_fields(columns);
    for (uint32_t i = 0; i < columns->known_count; i++)
        buffer_free(&columns->known[i].name);
    free(columns->known);
    free(columns->typed);
    free(columns->fields);
    free(columns->numbers);
    buffer_free(&columns->listed_in_file);
    buffer_free(&columns->listed);
}
