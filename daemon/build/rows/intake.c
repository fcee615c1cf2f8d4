#include "daemon/build/rows/intake.h"

#include <inttypes.h>
#include <stdlib.h>

#include "proto/json_write.h"
#include "proto/number.h"

bool intake_init(struct intake *intake, struct draft *draft, const struct columns *columns,
                 struct error *err)
{
    const struct key_style *style = &draft->style;
    *intake = (struct intake){
        .draft = draft,
        .columns = columns,
        .plain_rules = style->parts == 1 && !style->integer && !style->ignore_case &&
                       !draft->rules->null_values.count && !draft->rules->require_value,
        .parts = calloc(style->parts, sizeof *intake->parts),
    };
    return intake->parts || error_no_memory(err);
}

static inline bool is_null(const struct row_rules *rules, const struct cell *cell)
{
    if (cell->kind == CELL_NUMBER || cell->kind == CELL_JSON)
        return false;
    for (size_t i = 0; cell->kind != CELL_NULL && i < rules->null_values.count; i++)
        if (text_is(cell->text, rules->null_values.names[i]))
            return true;
    return cell->kind == CELL_NULL;
}

static bool has_leading_zero(struct text number)
{
    size_t first = number.data[0] == '-';
    return number.size > first + 1 && number.data[first] == '0' && number.data[first + 1] >= '0' &&
           number.data[first + 1] <= '9';
}

/* The text lies in `escaped`, which may yet move; so it has no address until the row is complete.
 */
static void escape(struct intake *intake, struct text text, struct value *value)
{
    size_t before = intake->escaped.size;
    json_write_string(&intake->escaped, text);
    value->text = (struct text){NULL, intake->escaped.size - before};
}

static bool locate_escaped(struct intake *intake, struct error *err)
{
    if (intake->escaped.failed)
        return error_no_memory(err);
    const char *at = intake->escaped.data;
    struct value *values = intake->draft->values;
    for (size_t i = 0; i < intake->value_count; i++) {
        if (!values[i].text.data) {
            struct text quoted = bytes_take(&at, values[i].text.size);
            values[i].text = (struct text){quoted.data + 1, quoted.size - 2};
        }
    }
    return true;
}

static void take_value(struct intake *intake, const struct cell *cell, bool null, uint32_t slot)
{
    const struct row_rules *rules = intake->draft->rules;
    if (cell->kind == CELL_BLANK && rules->on_duplicate == DUPLICATE_MERGE)
        return;
    struct value *value = &intake->draft->values[intake->value_count++];
    *value = (struct value){cell->text.size ? cell->text : TEXT(""), slot, true};
    if (null)
        *value = (struct value){TEXT("null"), slot, false};
    else if (cell->kind == CELL_TEXT || (cell->kind == CELL_JSON && rules->values_as_text))
        escape(intake, cell->text, value);
    else if (cell->kind == CELL_JSON || cell->kind == CELL_NUMBER)
        value->string = rules->values_as_text || has_leading_zero(cell->text);
}

static bool make_key(struct intake *intake, struct error *err)
{
    struct draft *draft = intake->draft;
    size_t size = (draft->style.parts - 1) * draft->style.separator.size;
    for (uint32_t place = 0; place < draft->style.parts; place++)
        size += intake->parts[place].text.size;
    if (size > draft->limits->key)
        return error_set(err, ERROR_BAD_ROW,
                         "the key %s has %zu bytes; raise limits.key, which is %" PRIu64,
                         QUOTED(intake->parts[0].text), size, draft->limits->key);
    struct key_part part = intake->parts[0];
    if (draft->style.parts == 1 &&
        ((!part.bare && !draft->style.integer && !draft->style.ignore_case) ||
         number_is_plain(part.text))) {
        intake->key = (struct row_key){part.text, TEXT(""), part.bare};
        return true;
    }
    return key_make(&draft->key_maker, &draft->style, intake->parts, &intake->key, err);
}

static bool take_key_part(struct intake *intake, const struct cell *cell, uint32_t place,
                          struct error *err)
{
    if (cell->kind == CELL_JSON && (cell->text.data[0] == '[' || cell->text.data[0] == '{'))
        return error_set(err, ERROR_BAD_ROW,
                         "the key %s is neither text nor a number; set `key` to another column",
                         QUOTED(cell->text));
    intake->parts[place] =
        (struct key_part){cell->text, cell->kind == CELL_NUMBER || cell->kind == CELL_JSON};
    return true;
}

bool intake_any_row(struct intake *intake, const struct cell *cells, size_t count,
                    struct error *err)
{
    const struct draft *draft = intake->draft;
    const uint32_t key_count = draft->style.parts;
    uint32_t parts_found = 0;
    size_t row_size = 0;
    bool lacks_value = draft->rules->require_value;
    intake->value_count = intake->escaped.size = 0;

    for (const struct cell *cell = cells; cell < cells + count; cell++) {
        uint32_t column = intake->columns->numbers[cell->column];
        if (column == COLUMN_IGNORED)
            continue;
        bool null = is_null(draft->rules, cell);
        bool present = !null && cell->kind != CELL_BLANK;
        lacks_value &= !present || column != intake->columns->value;
        parts_found += present && column < key_count;
        row_size += cell->text.size;
        if (column >= key_count)
            take_value(intake, cell, null, column - key_count);
        else if (!take_key_part(intake, cell, column, err))
            return false;
    }

    if (row_size > draft->limits->row)
        return error_set(err, ERROR_BAD_ROW,
                         "the row has %zu bytes; raise limits.row, which is %" PRIu64
                         ", or keep fewer `columns`",
                         row_size, draft->limits->row);
    if ((intake->escaped.size || intake->escaped.failed) && !locate_escaped(intake, err))
        return false;
    values_sort(draft->values, intake->value_count);
    intake->skipped = parts_found < key_count || lacks_value;
    return intake->skipped || make_key(intake, err);
}

void intake_free(struct intake *intake)
{
    free(intake->parts);
    buffer_free(&intake->escaped);
}
