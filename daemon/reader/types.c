#include "daemon/reader/types.h"

#include "daemon/reader/json/row.h"

static const char *const type_names[] = {
    [TYPE_NONE] = "",           [TYPE_TEXT] = "text", [TYPE_NUMBER] = "number",
    [TYPE_BOOLEAN] = "boolean", [TYPE_JSON] = "json", [TYPE_HEX] = "hex",
};

/* Its place in `words`, whatever its letter case, or their count. */
static size_t place_among(struct text word, const char *const *words, size_t count)
{
    size_t place = 0;
    while (place < count && !text_equal_ignoring_case(word, text_of(words[place])))
        place++;
    return place;
}

#define PLACE_AMONG(word, words) place_among(word, words, COUNT_OF(words))

static enum column_type type_named(const char *name)
{
    size_t place = PLACE_AMONG(text_of(name), type_names);
    return place < COUNT_OF(type_names) ? (enum column_type)place : TYPE_NONE;
}

bool column_types_check(struct pair_list types, struct error *err)
{
    for (const struct string_pair *pair = types.pairs; pair && pair < types.pairs + types.count;
         pair++)
        if (type_named(pair->value) == TYPE_NONE)
            return error_set(err, ERROR_BAD_CONFIG,
                             "`types` gives %s the type %s, but it must be one of text, number, "
                             "boolean, json, hex",
                             QUOTED(text_of(pair->name)), QUOTED(text_of(pair->value)));
    return true;
}

enum column_type column_type_of(const struct read_options *options, struct text name)
{
    const char *type = NULL;
    for (size_t i = 0; i < options->types.count; i++) {
        struct string_pair pair = options->types.pairs[i];
        if (text_is(name, pair.name) || (!type && name_matches_loosely(name, text_of(pair.name))))
            type = pair.value;
    }
    enum column_type named = type ? type_named(type) : TYPE_NONE;
    /* An empty part of a key is a part, whereas a null would leave its row without a key. */
    for (size_t i = 0; named == TYPE_TEXT && i < options->key.count; i++)
        if (name_matches_loosely(name, text_of(options->key.names[i])))
            named = TYPE_NONE;
    return named;
}

const char *column_type_demands(enum column_type type)
{
    return type == TYPE_NUMBER    ? "a number such as -1234.5"
           : type == TYPE_BOOLEAN ? "true or false"
                                  : "JSON";
}

static struct text take_digits(struct text *rest)
{
    const char *start = rest->data;
    while (rest->size && *rest->data >= '0' && *rest->data <= '9')
        *rest = (struct text){rest->data + 1, rest->size - 1};
    return text_between(start, rest->data);
}

/* Respells only what JSON lacks: a plus sign, leading zeros, and a point without digits. */
static bool make_number(struct cell *cell, struct buffer *scratch)
{
    static const char *const not_finite[] = {"NaN", "Infinity", "inf"};
    struct text rest = cell->text;
    bool negative = *rest.data == '-';
    text_take_any(&rest, "+-");
    struct text unsigned_text = rest;
    struct text whole = take_digits(&rest);
    struct text fraction = text_take_any(&rest, ".") ? take_digits(&rest) : TEXT("");
    struct text exponent = rest;
    if (!whole.size && !fraction.size) {
        size_t place = PLACE_AMONG(unsigned_text, not_finite);
        cell->text = place == 0 ? TEXT("NaN") : negative ? TEXT("-Infinity") : TEXT("Infinity");
        return place < COUNT_OF(not_finite);
    }
    if (text_take_any(&rest, "eE")) {
        text_take_any(&rest, "+-");
        if (!take_digits(&rest).size)
            return false;
    }
    while (text_take_any(&whole, "0"))
        continue;
    size_t start = scratch->size;
    buffer_append(scratch, "-", negative);
    buffer_append_text(scratch, whole.size ? whole : TEXT("0"));
    buffer_append(scratch, ".", fraction.size > 0);
    buffer_append_text(scratch, fraction);
    buffer_append_text(scratch, exponent);
    *cell =
        (struct cell){{scratch->data + start, scratch->size - start}, cell->column, CELL_NUMBER};
    return !rest.size;
}

static bool make_boolean(struct cell *cell)
{
    static const char *const words[] = {"true", "false", "t", "f", "1", "0", "yes", "no", "y", "n"};
    size_t place = PLACE_AMONG(cell->text, words);
    *cell = (struct cell){place % 2 ? TEXT("false") : TEXT("true"), cell->column, CELL_JSON};
    return place < COUNT_OF(words);
}

static bool make_json(struct cell *cell, const struct limits *limits, struct buffer *scratch)
{
    struct scanner scanner = scanner_over(cell->text);
    struct scanned value;
    scanner.max_nesting = json_row_nesting(limits);
    if (scan_value(&scanner, &value) != SCAN_OK || scan_peek(&scanner) >= 0)
        return false;
    *cell = json_cell(&value, cell->column, scratch);
    return true;
}

static bool is_declared_null(const struct read_options *options, struct text text)
{
    for (size_t i = 0; i < options->null_values.count; i++)
        if (text_is(text, options->null_values.names[i]))
            return true;
    return false;
}

bool cell_give_type(struct cell *cell, enum column_type type, const struct read_options *options,
                    const struct limits *limits, struct buffer *scratch)
{
    bool is_text = cell->kind <= CELL_TEXT || (cell->kind == CELL_BLANK && !options->merges);
    /* Databases and our own exports write a null as an empty cell, and empty text as "". */
    bool stays_text = type == TYPE_TEXT && cell->kind != CELL_BLANK;
    if (!is_text || stays_text || type == TYPE_NONE || type == TYPE_HEX)
        return true;
    if (!text_trim(cell->text).size || is_declared_null(options, cell->text)) {
        *cell = (struct cell){TEXT("null"), cell->column, CELL_NULL};
        return true;
    }
    cell->text = text_trim(cell->text);
    return type == TYPE_NUMBER    ? make_number(cell, scratch)
           : type == TYPE_BOOLEAN ? make_boolean(cell)
                                  : make_json(cell, limits, scratch);
}
