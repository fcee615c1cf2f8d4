#include "daemon/inspect/survey.h"

#include <stdlib.h>

#include "daemon/inspect/likeness.h"
#include "proto/digest.h"
#include "proto/number.h"

enum { FIRST_SLOTS = 512, EXAMPLE_SIZE = 40, SAMPLE_ROWS = 10, SAMPLE_CELL_SIZE = 1024 };
enum { HOLDS_NESTED = HOLDS_ARRAYS | HOLDS_OBJECTS };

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
    if (survey->column_count >= survey->most_columns)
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
        return *cell->text.data == '['   ? HOLDS_ARRAYS
               : *cell->text.data == '{' ? HOLDS_OBJECTS
                                         : HOLDS_BOOLEANS;
    return cell->kind == CELL_NUMBER ? HOLDS_NUMBERS : HOLDS_TEXT;
}

/* Valid until `scratch` is used again. */
static struct text shortened(struct text text, size_t size, struct buffer *scratch)
{
    if (text.size <= size)
        return text;
    while ((text.data[size] & 0xC0) == 0x80)
        size--;
    buffer_clear(scratch);
    buffer_append(scratch, text.data, size);
    buffer_append_string(scratch, "...");
    return buffer_text(scratch);
}

static void note_integers(struct column_survey *column, const struct cell *cell,
                          struct buffer *scratch)
{
    if (column->has_non_integers || number_is_plain(cell->text))
        return;
    buffer_clear(scratch);
    column->has_non_integers =
        !number_append_integer(scratch, cell->text, cell->kind == CELL_NUMBER);
    column->has_pointed_integers |=
        cell->kind != CELL_NUMBER && memchr(cell->text.data, '.', cell->text.size);
}

static bool survey_cell(struct survey *survey, const struct cell *cell, struct error *err)
{
    struct column_survey *column = &survey->columns[cell->column];
    if (column->filled++ == 0) {
        struct text example = shortened(cell->text, EXAMPLE_SIZE, &survey->scratch);
        if (!(column->example = strndup(example.data, example.size)))
            return error_no_memory(err);
    }
    note_integers(column, cell, &survey->scratch);
    likeness_note(column, cell->text, &survey->scratch);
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

static bool keep_row(struct survey *survey, const struct cell *cells, size_t count)
{
    json_t *row = json_object();
    if (!survey->sample)
        survey->sample = json_array();
    bool kept = json_array_append_new(survey->sample, row) == 0;
    for (const struct cell *cell = cells; kept && cell < cells + count; cell++) {
        struct text text = shortened(cell->text, SAMPLE_CELL_SIZE, &survey->scratch);
        json_t *value = cell->kind == CELL_NULL
                            ? json_null()
                            : json_stringn(text.size ? text.data : "", text.size);
        kept = json_object_set_new(row, survey->columns[cell->column].name, value) == 0;
    }
    return kept;
}

static bool survey_row(struct row_sink *sink, const struct cell *cells, size_t count, uint64_t line,
                       struct error *err)
{
    struct survey *survey = (struct survey *)sink;
    (void)line;
    if (survey->of_pairs)
        return survey_pairs(survey, cells, count, err);
    if (survey->rows++ < SAMPLE_ROWS && !keep_row(survey, cells, count))
        return error_no_memory(err);
    for (size_t i = 0; i < count; i++) {
        if (is_filled(&cells[i]) && !survey_cell(survey, &cells[i], err))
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

static bool remove_row(struct row_sink *sink, struct text key, struct error *err)
{
    (void)sink, (void)key, (void)err;
    return true;
}

void survey_init(struct survey *survey, uint64_t most_columns)
{
    *survey = (struct survey){.sink = {.open_file = open_file,
                                       .column = number_column,
                                       .row = survey_row,
                                       .remove = remove_row,
                                       .close_file = close_file},
                              .most_columns = most_columns};
}

void survey_restart(struct survey *survey)
{
    survey_free(survey);
    survey_init(survey, survey->most_columns);
}

const struct column_survey *survey_column(const struct survey *survey, struct text name)
{
    const struct column_survey *found = NULL;
    for (size_t i = 0; i < survey->column_count; i++) {
        const char *known = survey->columns[i].name;
        if (text_is(name, known) || (!found && name_matches_loosely(name, text_of(known))))
            found = &survey->columns[i];
    }
    return found;
}

static const char *type_name(unsigned holds)
{
    if (holds && !(holds & ~HOLDS_NESTED))
        return "nested";
    return !holds                    ? "empty"
           : holds == HOLDS_TEXT     ? "text"
           : holds == HOLDS_NUMBERS  ? "number"
           : holds == HOLDS_BOOLEANS ? "boolean"
                                     : "mixed";
}

json_t *survey_columns_json(const struct survey *survey)
{
    json_t *columns = json_array();
    for (size_t i = 0; i < survey->column_count; i++) {
        const struct column_survey *column = &survey->columns[i];
        json_t *described =
            json_pack("{ss ss sI sb sb ss?}", "name", column->name, "type",
                      type_name(column->holds), "filled", (json_int_t)column->filled, "unique",
                      column->filled && !column->values.repeats, "could_be_key",
                      survey_could_be_key(survey, i), "example", column->example);
        if (json_array_append_new(columns, described) != 0) {
            json_decref(columns);
            return NULL;
        }
    }
    return columns;
}

json_t *survey_sample_json(const struct survey *survey)
{
    return json_incref(survey->sample) ?: json_array();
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
        free(survey->columns[i].example);
        region_free(&survey->columns[i].values.slots);
    }
    for (size_t first = 0; first < PAIRED_COLUMNS; first++) {
        for (size_t second = 0; second < PAIRED_COLUMNS; second++)
            region_free(&survey->pairs[first][second].slots);
    }
    free(survey->columns);
    json_decref(survey->sample);
    buffer_free(&survey->scratch);
}
