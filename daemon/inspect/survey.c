#include "daemon/inspect/survey.h"

#include <stdlib.h>

#include "proto/digest.h"
#include "proto/limits.h"

enum { FIRST_SLOTS = 512, EXAMPLE_SIZE = 40 };

/* False if it was there already. An empty slot is 0. */
static bool insert_hash(const struct uniqueness *set, uint64_t hash)
{
    uint64_t *slots = (uint64_t *)set->slots.data;
    size_t at = (hash >> 1) & (set->slot_count - 1);
    while (slots[at] && slots[at] != hash)
        at = (at + 1) & (set->slot_count - 1);
    bool is_new = !slots[at];
    slots[at] = hash;
    return is_new;
}

static bool grow(struct uniqueness *set, struct error *err)
{
    struct uniqueness larger = {.count = set->count};
    larger.slot_count = set->slot_count ? 2 * set->slot_count : FIRST_SLOTS;
    if (!region_reserve(&larger.slots, larger.slot_count * sizeof(uint64_t), err))
        return false;
    const uint64_t *slots = (const uint64_t *)set->slots.data;
    for (size_t i = 0; i < set->slot_count; i++) {
        if (slots[i])
            insert_hash(&larger, slots[i]);
    }
    region_free(&set->slots);
    *set = larger;
    return true;
}

static bool uniqueness_add(struct uniqueness *set, uint64_t hash, struct error *err)
{
    if (set->repeats)
        return true;
    if (4 * set->count >= 3 * set->slot_count && !grow(set, err))
        return false;
    set->count++;
    set->repeats = !insert_hash(set, hash | 1);
    if (set->repeats)
        region_free(&set->slots);
    return true;
}

static bool number_column(struct row_sink *sink, struct text name, uint32_t *number,
                          struct error *err)
{
    struct survey *survey = (struct survey *)sink;
    name.size = strnlen(name.data, name.size);
    for (*number = 0; *number < survey->column_count; ++*number) {
        if (text_is(name, survey->columns[*number].name))
            return true;
    }
    if (survey->column_count >= DEFAULT_LIMITS.columns)
        return error_set(err, ERROR_TOO_LARGE, "there are more columns than limits.columns allows");
    struct column_survey *columns = realloc(survey->columns, (*number + 1) * sizeof *columns);
    if (!columns)
        return error_no_memory(err);
    survey->columns = columns;
    columns[*number] = (struct column_survey){.name = strndup(name.data, name.size)};
    survey->column_count += columns[*number].name != NULL;
    return columns[*number].name || error_no_memory(err);
}

static bool is_filled(const struct cell *cell)
{
    return cell->kind != CELL_NULL && cell->text.size;
}

static unsigned what_it_holds(const struct cell *cell)
{
    if (cell->kind == CELL_JSON)
        return *cell->text.data == '[' || *cell->text.data == '{' ? HOLDS_NESTED : HOLDS_BOOLEANS;
    return cell->kind == CELL_NUMBER ? HOLDS_NUMBERS : HOLDS_TEXT;
}

static void keep_example(struct column_survey *column, struct text text)
{
    size_t size = text.size < EXAMPLE_SIZE ? text.size : EXAMPLE_SIZE;
    while (size < text.size && (text.data[size] & 0xC0) == 0x80)
        size--;
    error_quote(column->example, (struct text){text.data, size});
    size_t length = strlen(column->example);
    if (size < text.size && length + 3 < QUOTED_SIZE)
        memcpy(column->example + length - 1, "...\"", sizeof "...\"");
}

static bool survey_cell(struct column_survey *column, const struct cell *cell, struct error *err)
{
    if (column->filled++ == 0)
        keep_example(column, cell->text);
    column->holds |= what_it_holds(cell);
    return column->values.repeats ||
           uniqueness_add(&column->values, digest_of(cell->text).low, err);
}

static bool survey_pairs(struct survey *survey, const struct cell *cells, size_t count,
                         struct error *err)
{
    struct digest digests[PAIRED_COLUMNS];
    bool present[PAIRED_COLUMNS] = {false};
    for (size_t i = 0; i < count; i++) {
        if (cells[i].column < PAIRED_COLUMNS && is_filled(&cells[i])) {
            digests[cells[i].column] = digest_of(cells[i].text);
            present[cells[i].column] = true;
        }
    }
    for (size_t first = 0; first < PAIRED_COLUMNS; first++) {
        for (size_t second = first + 1; present[first] && second < PAIRED_COLUMNS; second++) {
            if (present[second] && !uniqueness_add(&survey->pairs[first][second],
                                                   digests[first].low ^ digests[second].high, err))
                return false;
        }
    }
    return true;
}

static bool survey_row(struct row_sink *sink, const struct cell *cells, size_t count, uint64_t line,
                       struct error *err)
{
    struct survey *survey = (struct survey *)sink;
    (void)line;
    if (survey->of_pairs)
        return survey_pairs(survey, cells, count, err);
    survey->rows++;
    for (size_t i = 0; i < count; i++) {
        if (is_filled(&cells[i]) && !survey_cell(&survey->columns[cells[i].column], &cells[i], err))
            return false;
    }
    return true;
}

static bool open_file(struct row_sink *sink, const char *name, struct error *err)
{
    (void)sink, (void)name, (void)err;
    return true;
}

static bool close_file(struct row_sink *sink, struct error *err)
{
    (void)sink, (void)err;
    return true;
}

void survey_init(struct survey *survey)
{
    *survey = (struct survey){.sink = {.open_file = open_file,
                                       .column = number_column,
                                       .row = survey_row,
                                       .close_file = close_file}};
}

bool survey_could_be_key(const struct survey *survey, size_t column)
{
    const struct column_survey *found = &survey->columns[column];
    return !found->values.repeats && !(found->holds & HOLDS_NESTED) &&
           2 * found->filled > survey->rows;
}

bool survey_could_be_key_pair(const struct survey *survey, size_t first, size_t second)
{
    const struct uniqueness *pair = &survey->pairs[first][second];
    return pair->count == survey->rows && !pair->repeats &&
           !((survey->columns[first].holds | survey->columns[second].holds) & HOLDS_NESTED);
}

void survey_free(struct survey *survey)
{
    for (size_t i = 0; i < survey->column_count; i++) {
        free(survey->columns[i].name);
        region_free(&survey->columns[i].values.slots);
    }
    for (size_t first = 0; first < PAIRED_COLUMNS; first++) {
        for (size_t second = 0; second < PAIRED_COLUMNS; second++)
            region_free(&survey->pairs[first][second].slots);
    }
    free(survey->columns);
}
