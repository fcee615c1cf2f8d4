#include "daemon/build/rows/converter.h"

#include <inttypes.h>
#include <stdlib.h>

#include "proto/json_write.h"
#include "proto/number.h"

bool converter_init(struct row_converter *converter, struct draft *draft,
                    struct column_map *columns, struct error *err)
{
    const struct key_style *style = &draft->style;
    *converter = (struct row_converter){
        .draft = draft,
        .columns = columns,
        .plain_rules = style->parts == 1 && key_style_is_plain(style) &&
                       !draft->rules->null_values.count && !draft->rules->require_value &&
                       !draft->rules->delete_when.column,
        .parts = calloc(style->parts, sizeof *converter->parts),
    };
    return converter->parts || error_no_memory(err);
}

static inline bool is_among(struct text text, struct name_list list)
{
    for (size_t i = 0; i < list.count; i++)
        if (text_is(text, list.names[i]))
            return true;
    return false;
}

static inline bool is_null(const struct row_rules *rules, const struct cell *cell)
{
    return cell->kind == CELL_NULL || (cell->kind != CELL_NUMBER && cell->kind != CELL_JSON &&
                                       is_among(cell->text, rules->null_values));
}

/* `escaped` may still be reallocated, so locate_escaped sets the address once the row is done. */
static void escape(struct row_converter *converter, struct text text, struct cell_value *value)
{
    size_t before = converter->escaped.size;
    json_write_string(&converter->escaped, text);
    value->text = (struct text){NULL, converter->escaped.size - before};
}

static bool locate_escaped(struct row_converter *converter, struct error *err)
{
    if (converter->escaped.failed)
        return error_no_memory(err);
    const char *at = converter->escaped.data;
    struct cell_value *values = converter->draft->values;
    for (size_t i = 0; i < converter->value_count; i++) {
        if (!values[i].text.data) {
            struct text quoted = bytes_take(&at, values[i].text.size);
            values[i].text = (struct text){quoted.data + 1, quoted.size - 2};
        }
    }
    return true;
}

static void take_value(struct row_converter *converter, const struct cell *cell, bool null,
                       uint32_t slot)
{
    const struct row_rules *rules = converter->draft->rules;
    if (cell->kind == CELL_BLANK && rules->on_duplicate == DUPLICATE_MERGE)
        return;
    struct cell_value *value = &converter->draft->values[converter->value_count++];
    *value = (struct cell_value){cell->text.size ? cell->text : TEXT(""), slot, true};
    if (null)
        *value = (struct cell_value){TEXT("null"), slot, false};
    else if (cell->kind == CELL_TEXT || (cell->kind == CELL_JSON && rules->values_as_text))
        escape(converter, cell->text, value);
    else if (cell->kind == CELL_JSON || cell->kind == CELL_NUMBER)
        value->string = rules->values_as_text || number_has_leading_zero(cell->text);
}

static bool make_key(struct row_converter *converter, struct error *err)
{
    struct draft *draft = converter->draft;
    size_t size = (draft->style.parts - 1) * draft->style.separator.size;
    for (uint32_t position = 0; position < draft->style.parts; position++)
        size += converter->parts[position].text.size;
    if (size > draft->limits->key)
        return error_set(err, ERROR_BAD_ROW,
                         "the key %s has %zu bytes; raise limits.key, which is %" PRIu64,
                         QUOTED(converter->parts[0].text), size, draft->limits->key);
    struct key_part part = converter->parts[0];
    if (draft->style.parts == 1 && match_is_exact(&draft->style.matching) &&
        ((!part.bare && !draft->style.integer && !draft->style.ignore_case) ||
         number_is_plain(part.text))) {
        converter->key = (struct row_key){part.text, TEXT(""), part.bare};
        return true;
    }
    return key_make(&draft->key_maker, &draft->style, converter->parts, &converter->key, err);
}

static bool take_key_part(struct row_converter *converter, const struct cell *cell,
                          uint32_t position, struct error *err)
{
    if (cell->kind == CELL_JSON && (cell->text.data[0] == '[' || cell->text.data[0] == '{'))
        return error_set(err, ERROR_BAD_ROW,
                         "the key %s is neither text nor a number; set `key` to another column",
                         QUOTED(cell->text));
    converter->parts[position] =
        (struct key_part){cell->text, cell->kind == CELL_NUMBER || cell->kind == CELL_JSON};
    return true;
}

bool converter_any_row(struct row_converter *converter, const struct cell *cells, size_t count,
                       struct error *err)
{
    const struct draft *draft = converter->draft;
    const uint32_t key_count = draft->style.parts;
    const uint32_t named = key_named_parts(&draft->style);
    uint32_t parts_found = 0;
    bool has_key = false;
    size_t row_size = 0;
    bool lacks_value = draft->rules->require_value;
    converter->value_count = converter->escaped.size = 0;
    converter->deletes = false;
    for (uint32_t position = named; position < key_count; position++)
        converter->parts[position] = (struct key_part){TEXT(""), false};

    for (const struct cell *cell = cells; cell < cells + count; cell++) {
        uint32_t column = converter->columns->numbers[cell->column];
        if (column == DELETE_COLUMN)
            converter->deletes = is_among(cell->text, draft->rules->delete_when.values);
        if (column == COLUMN_IGNORED || column == DELETE_COLUMN)
            continue;
        bool null = is_null(draft->rules, cell);
        bool present = !null && cell->kind != CELL_BLANK;
        lacks_value &= !present || column != converter->columns->value;
        row_size += cell->text.size;
        /* Without a key, only a row of nothing but blanks is skipped. */
        has_key |= !named && present;
        if (column >= key_count) {
            take_value(converter, cell, null, column - key_count);
            continue;
        }
        /* An end of a range that is left out is open. */
        if (column >= named) {
            if (present && !take_key_part(converter, cell, column, err))
                return false;
            continue;
        }
        /* An empty part is a part, as in "US-", but one of several must have text. */
        parts_found += !null;
        has_key |= named > 1 ? cell->text.size > 0 : present;
        if (!take_key_part(converter, cell, column, err))
            return false;
    }

    if (row_size > draft->limits->row)
        return error_set(err, ERROR_BAD_ROW,
                         "the row has %zu bytes; raise limits.row, which is %" PRIu64
                         ", or keep fewer `columns`",
                         row_size, draft->limits->row);
    if ((converter->escaped.size || converter->escaped.failed) && !locate_escaped(converter, err))
        return false;
    values_sort(draft->values, converter->value_count);
    converter->skipped = !has_key || parts_found < named || (lacks_value && !converter->deletes);
    converter->columns->only_deletes &= converter->deletes;
    return converter->skipped || make_key(converter, err);
}

void converter_free(struct row_converter *converter)
{
    free(converter->parts);
    buffer_free(&converter->escaped);
}
