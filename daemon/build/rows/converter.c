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
        .plain_rules = !draft->rules->null_values.count && !draft->rules->require_value &&
                       !draft->rules->delete_when.column,
        .plain_keys = style->parts == 1 && key_style_is_plain(style),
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

static bool locate_escaped(struct row_converter *converter, struct cell_value *values, size_t count,
                           struct error *err)
{
    struct buffer *escaped = &converter->escaped;
    if (LIKELY(!escaped->size && !escaped->failed))
        return true;
    buffer_append(escaped, (char[BATCH_PADDING]){0}, BATCH_PADDING);
    if (escaped->failed)
        return error_no_memory(err);
    const char *at = escaped->data;
    for (size_t i = 0; i < count; i++) {
        if (!values[i].text.data) {
            struct text quoted = bytes_take(&at, values[i].text.size);
            values[i].text = (struct text){quoted.data + 1, quoted.size - 2};
        }
    }
    return true;
}

ALWAYS_INLINE void make_value(struct row_converter *converter, const struct cell *cell, bool null,
                              uint32_t slot, struct cell_value *value)
{
    bool as_text = converter->draft->rules->values_as_text;
    *value = (struct cell_value){cell->text, slot, true};
    if (null)
        *value = (struct cell_value){PADDED_NULL, slot, false};
    else if (cell->kind == CELL_TEXT || (cell->kind == CELL_JSON && as_text))
        escape(converter, cell->text, value);
    else if (cell->kind == CELL_JSON || cell->kind == CELL_NUMBER)
        value->string = as_text || number_has_leading_zero(cell->text);
    else if (!cell->text.data)
        value->text = TEXT("");
}

static bool changes_nothing(const struct row_rules *rules, const struct cell *cell)
{
    return cell->kind == CELL_BLANK && rules->on_duplicate == DUPLICATE_MERGE;
}

bool converter_any_key(struct row_converter *converter, struct error *err)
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
        number_is_plain(part.text)) {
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
            if (!changes_nothing(draft->rules, cell))
                make_value(converter, cell, null, column - key_count,
                           &draft->values[converter->value_count++]);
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
    if (!locate_escaped(converter, draft->values, converter->value_count, err))
        return false;
    values_sort(draft->values, converter->value_count);
    converter->skipped = !has_key || parts_found < named || (lacks_value && !converter->deletes);
    converter->columns->only_deletes &= converter->deletes;
    return converter->skipped || converter_key(converter, err);
}

/* The maker's texts last only until its next key, and the copies may still move. */
static void keep_made_key(struct row_converter *converter, struct row_key *key)
{
    *key = converter->key;
    buffer_append_text(&converter->made_keys, key->text);
    buffer_append_text(&converter->made_keys, key->notes);
    key->text.data = NULL;
}

static bool locate_made_keys(struct row_converter *converter, struct value_batch *out)
{
    struct buffer *made = &converter->made_keys;
    buffer_append(made, (char[BATCH_PADDING]){0}, BATCH_PADDING);
    const char *at = made->data;
    for (struct row_key *key = out->keys; !made->failed && key < out->keys + out->count; key++) {
        if (!key->text.data) {
            key->text = bytes_take(&at, key->text.size);
            key->notes = bytes_take(&at, key->notes.size);
        }
    }
    out->size += made->size;
    return !made->failed;
}

/* After a failure the rows come singly, which gives the error its line. */
static bool take_keys(struct row_converter *converter, const struct batch_column *parts,
                      struct value_batch *out, struct error *err)
{
    size_t size = 0;
    bool has_made = false;
    converter->made_keys.size = 0;
    for (size_t row = 0; row < out->count; row++) {
        struct key_part first;
        if (converter_plain_part(&parts->cells[row], &first) &&
            converter_key_stands(converter, first)) {
            out->keys[row] = (struct row_key){first.text, TEXT(""), first.bare};
            size += first.text.size;
            continue;
        }
        for (uint32_t i = 0; i < converter->draft->style.parts; i++) {
            if (!converter_plain_part(&parts[i].cells[row], &converter->parts[i]))
                return false;
            size += parts[i].cells[row].text.size;
        }
        if (!converter_any_key(converter, err))
            return false;
        keep_made_key(converter, &out->keys[row]);
        has_made = true;
    }
    out->size += size;
    return !has_made || locate_made_keys(converter, out);
}

static bool take_column(struct row_converter *converter, const struct batch_column *column,
                        uint32_t slot, struct value_batch *out)
{
    struct cell_value *value = out->values + out->width * out->count;
    const struct cell *const end = column->cells + out->count;
    const bool as_text = converter->draft->rules->values_as_text;
    size_t size = 0;
    for (const struct cell *cell = column->cells; cell < end; cell++, value++) {
        if (cell->kind == CELL_PLAIN)
            *value = (struct cell_value){cell->text, slot, true};
        else if (converter_is_plain_number(cell))
            *value = (struct cell_value){cell->text, slot, as_text};
        else if (changes_nothing(converter->draft->rules, cell))
            return false;
        else
            make_value(converter, cell, cell->kind == CELL_NULL, slot, value);
        size += value->text.size;
    }
    out->columns[out->width++] = *column;
    out->size += size;
    return true;
}

enum batch_outcome converter_batch(struct row_converter *converter, const struct row_batch *batch,
                                   struct value_batch *out, struct error *err)
{
    if (!converter->plain_rules)
        return BATCH_DECLINED;
    const uint32_t key_count = converter->draft->style.parts;
    const size_t row_size = sizeof *out->keys + batch->width * sizeof *out->values;
    struct region *room = &converter->batch;
    size_t size = batch->count * row_size + (key_count + batch->width) * sizeof *out->columns;
    if (!region_reserve(room, size, err))
        return BATCH_FAILED;
    *out = (struct value_batch){.keys = (struct row_key *)room->data, .count = batch->count};
    out->values = (struct cell_value *)(out->keys + batch->count);
    struct batch_column *parts = (struct batch_column *)(room->data + batch->count * row_size);
    out->columns = parts + key_count;
    converter->escaped.size = 0;
    for (uint32_t i = 0, previous = 0; i < batch->width; i++) {
        const struct batch_column *given = &batch->columns[i];
        uint32_t column = converter->columns->numbers[given->cells->column];
        if (column < key_count) {
            parts[column] = *given;
            continue;
        }
        if (column < previous || column == COLUMN_IGNORED ||
            !take_column(converter, given, column - key_count, out))
            return BATCH_DECLINED;
        previous = column;
    }
    if (batch->width - out->width != key_count || !take_keys(converter, parts, out, err) ||
        out->size > converter->draft->limits->row)
        return BATCH_DECLINED;
    return locate_escaped(converter, out->values, out->width * out->count, err) ? BATCH_TAKEN
                                                                                : BATCH_FAILED;
}

void converter_free(struct row_converter *converter)
{
    free(converter->parts);
    buffer_free(&converter->escaped);
    region_free(&converter->batch);
    buffer_free(&converter->made_keys);
}
