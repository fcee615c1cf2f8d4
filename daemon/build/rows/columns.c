/* The table's side of columns.h: the columns there are, and what the rules ask of them. */
#include "daemon/build/rows/columns_inside.h"

#include <inttypes.h>
#include <stdlib.h>

enum { LONGEST_LISTING = 400, FIRST_CAPACITY = 8 };

bool array_make_room(void *array_pointer, uint32_t count, size_t element_size)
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

bool name_set(struct buffer *name, struct text text, struct error *err)
{
    buffer_clear(name);
    buffer_append_text(name, text);
    return !name->failed || error_no_memory(err);
}

bool columns_introduce(struct columns *columns, const char *setting, struct text name,
                       struct error *err)
{
    if (!array_make_room(&columns->known, columns->known_count, sizeof *columns->known))
        return error_no_memory(err);
    struct column *column = &columns->known[columns->known_count++];
    *column = (struct column){.setting = setting, .number = NO_COLUMN, .born = columns->file};
    return name_set(&column->name, name, err);
}

bool columns_refuse_more(const struct columns *columns, struct error *err)
{
    return error_set(err, ERROR_BAD_DATA,
                     "there are more than %" PRIu64 " columns; name those to keep in `columns`, "
                     "or raise limits.columns",
                     columns->limits->columns);
}

static bool give_number(struct columns *columns, struct column *column, struct error *err)
{
    if (column->number != NO_COLUMN)
        return true;
    if (columns->count >= columns->limits->columns)
        return columns_refuse_more(columns, err);
    column->number = columns->count++;
    const char *value = columns->rules->value;
    if (value && column->setting == value)
        columns->value = column->number;
    return true;
}

static uint32_t find_exactly(const struct columns *columns, struct text name)
{
    uint32_t found = NO_COLUMN;
    for (uint32_t i = 0; i < columns->known_count; i++) {
        const struct column *column = &columns->known[i];
        if (column->setting && text_is(name, column->setting))
            return i;
        if (text_equal(name, buffer_text(&column->name)))
            found = i;
    }
    return found;
}

/* Among the first `count`, of those that are older than this file. */
static uint32_t find_loosely(const struct columns *columns, struct text name, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        const struct column *column = &columns->known[i];
        if (column->born && column->born == columns->file)
            break;
        if (name_matches_loosely(name, buffer_text(&column->name)))
            return i;
    }
    return NO_COLUMN;
}

uint32_t columns_find(const struct columns *columns, struct text name, uint32_t loose_count)
{
    uint32_t found = find_exactly(columns, name);
    return found != NO_COLUMN ? found : find_loosely(columns, name, loose_count);
}

bool columns_init(struct columns *columns, const struct row_rules *rules,
                  const struct limits *limits, struct error *err)
{
    *columns = (struct columns){.rules = rules, .limits = limits, .value = NO_COLUMN};
    for (size_t i = 0; i < rules->key.count; i++)
        if (!columns_introduce(columns, rules->key.names[i], text_of(rules->key.names[i]), err) ||
            !give_number(columns, &columns->known[i], err))
            return false;
    if (rules->value) {
        columns->value = columns_find(columns, text_of(rules->value), columns->known_count);
        if (columns->value == NO_COLUMN &&
            !columns_introduce(columns, rules->value, text_of(rules->value), err))
            return false;
    }
    uint32_t always_kept = columns->known_count;
    for (size_t i = 0; i < rules->columns.count; i++) {
        const char *name = rules->columns.names[i];
        if (columns_find(columns, text_of(name), always_kept) == NO_COLUMN &&
            !columns_introduce(columns, name, text_of(name), err))
            return false;
    }
    return true;
}

void mentions_add(struct buffer *list, struct text name)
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

const char *mentions_text(struct buffer *list)
{
    const char *names = list->size ? buffer_string(list) : NULL;
    return names ? names : "none";
}

bool columns_use(struct columns *columns, struct column *column, struct text name,
                 struct error *err)
{
    if (!column->used_in && !name_set(&column->name, name, err))
        return false;
    column->used_in = columns->file;
    return give_number(columns, column, err);
}

/* The column that a setting has made for one of a finished table's, or NO_COLUMN. */
static uint32_t find_seeded(const struct columns *columns, const struct image *table,
                            uint32_t number)
{
    for (uint32_t i = 0; i < columns->known_count && columns->known[i].setting; i++)
        if (!columns->known[i].used_in &&
            image_column(table, text_of(columns->known[i].setting)) == number)
            return i;
    return NO_COLUMN;
}

bool columns_seed(struct columns *columns, const struct image *table, struct error *err)
{
    columns_open_file(columns);
    for (uint32_t number = 0; number < table->column_count; number++) {
        struct text name = table->column_names[number];
        uint32_t found = number < table->key_count ? number : find_seeded(columns, table, number);
        if (found == NO_COLUMN) {
            found = columns->known_count;
            if (!columns_introduce(columns, NULL, name, err))
                return false;
        }
        if (!columns_use(columns, &columns->known[found], name, err))
            return false;
        if (columns->known[found].number != number)
            return error_set(err, ERROR_INTERNAL, "the table to start from has other columns");
        mentions_add(&columns->listed, name);
    }
    return true;
}

static bool settle_value(struct columns *columns, bool had_rows, struct error *err)
{
    struct text name = text_of(columns->rules->value);
    for (uint32_t i = 0; i < columns->known_count; i++)
        if (columns->known[i].used_in && text_equal(name, buffer_text(&columns->known[i].name)))
            columns->value = columns->known[i].number;
    if (columns->value != NO_COLUMN || columns->rules->value_optional)
        return true;
    if (!had_rows)
        return give_number(columns, &columns->known[columns->rules->key.count], err);
    return error_set(err, ERROR_BAD_DATA,
                     "no row has the value column %s; set `value` to one of the columns there are: "
                     "%s",
                     QUOTED(name), mentions_text(&columns->listed));
}

bool columns_finish(struct columns *columns, bool had_rows, struct error *err)
{
    const struct row_rules *rules = columns->rules;
    if (rules->value && !settle_value(columns, had_rows, err))
        return false;
    if (had_rows && !rules->value && columns->count == rules->key.count &&
        rules->columns.count > 0 && columns->known_count > columns->count)
        return error_set(err, ERROR_BAD_DATA,
                         "no row has %s or any other of `columns` but the key; the columns there "
                         "are: %s",
                         QUOTED(buffer_text(&columns->known[columns->count].name)),
                         mentions_text(&columns->listed));
    return true;
}

void columns_names(const struct columns *columns, struct text *names)
{
    for (uint32_t i = 0; i < columns->known_count; i++)
        if (columns->known[i].number != NO_COLUMN)
            names[columns->known[i].number] = buffer_text(&columns->known[i].name);
}

void columns_free(struct columns *columns)
{
    columns_forget_fields(columns);
    for (uint32_t i = 0; i < columns->known_count; i++)
        buffer_free(&columns->known[i].name);
    free(columns->known);
    free(columns->fields);
    free(columns->numbers);
    buffer_free(&columns->listed_in_file);
    buffer_free(&columns->listed);
}
