/* Describes a version's columns. It takes no input. With `types` it reads every row, once. */
#include "proto/query/columns.h"

#include <float.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

#include "proto/image/rows/strings.h"
#include "proto/json_write.h"
#include "proto/number.h"
#include "proto/query/operation.h"

const char *const column_type_names[] = {
#define X(constant, name) name,
    COLUMN_TYPE_LIST(X)
#undef X
};

/* A set of these says what a column holds besides nulls. */
enum {
    SEEN_TEXT = 1, /* or a number that neither numeric type holds */
    SEEN_INTEGER = 2,
    SEEN_WIDE_INTEGER = 4, /* an int64 that a double would round */
    SEEN_DOUBLE = 8,
    SEEN_BOOLEAN = 16,
    SEEN_NESTED = 32,
};

struct columns_state {
    struct row_cursor cursor;
    unsigned char *seen;
    bool *has_strings;
    uint32_t *others;
    locale_t c_locale; /* liblookup's host may write numbers with a comma */
};

static bool fits_int64(struct text number)
{
    bool negative = text_take_any(&number, "-");
    struct text largest = negative ? TEXT("9223372036854775808") : TEXT("9223372036854775807");
    return number_is_plain(number) &&
           (number.size < largest.size ||
            (number.size == largest.size && text_compare(number, largest) <= 0));
}

/* Whether some spelling of the nearest double has the number's value. */
static bool fits_double(struct text number, locale_t c_locale, struct buffer *scratch)
{
    if (number.size <= DBL_DIG && !memchr(number.data, 'e', number.size) &&
        !memchr(number.data, 'E', number.size))
        return true;
    scratch->size = 0;
    buffer_append_text(scratch, number);
    if (!buffer_string(scratch))
        return false;
    locale_t former = uselocale(c_locale);
    double nearest = strtod(scratch->data, NULL);
    scratch->size = 0;
    number_append_value(scratch, number);
    size_t size = scratch->size;
    bool fits = false;
    for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG && !fits && !scratch->failed; digits++) {
        char printed[32];
        (void)snprintf(printed, sizeof printed, "%.*g", digits, nearest);
        scratch->size = size;
        number_append_value(scratch, text_of(printed));
        fits = scratch->size == 2 * size && !memcmp(scratch->data, scratch->data + size, size);
    }
    uselocale(former);
    return fits;
}

static unsigned classify(struct query *query, struct typed_cell cell)
{
    const struct columns_state *state = query->state;
    switch (cell.type) {
    case VALUE_STRING:
        return SEEN_TEXT;
    case VALUE_BOOLEAN:
        return SEEN_BOOLEAN;
    case VALUE_NESTED:
        return SEEN_NESTED;
    case VALUE_NUMBER:
        if (fits_int64(cell.text))
            return cell.text.size <= DBL_DIG ? SEEN_INTEGER : SEEN_WIDE_INTEGER;
        return fits_double(cell.text, state->c_locale, &query->text) ? SEEN_DOUBLE : SEEN_TEXT;
    default:
        return 0;
    }
}

static enum narrowest_type narrowest(unsigned seen)
{
    if (seen & SEEN_NESTED)
        return COLUMN_AS_JSON;
    if (seen == SEEN_BOOLEAN)
        return COLUMN_AS_BOOLEAN;
    if (seen && !(seen & ~(unsigned)(SEEN_INTEGER | SEEN_WIDE_INTEGER)))
        return COLUMN_AS_INT64;
    if (seen && !(seen & ~(unsigned)(SEEN_INTEGER | SEEN_DOUBLE)))
        return COLUMN_AS_DOUBLE;
    return COLUMN_AS_TEXT;
}

static enum query_step write_columns(struct query *query, const unsigned char *seen)
{
    const struct image *image = query->image;
    struct buffer *out = query->out;
    buffer_append_string(out, "{\"rows\":");
    buffer_append_number(out, image->rows);
    buffer_append_string(out, ",\"columns\":[");
    for (uint32_t column = 0; column < image->column_count; column++) {
        buffer_append_string(out, column ? ",{\"name\":" : "{\"name\":");
        json_write_string(out, image->column_names[column]);
        if (column < image_asked_columns(image))
            buffer_append_string(out, ",\"key\":true");
        if (column == image->value_column)
            buffer_append_string(out, ",\"value\":true");
        if (seen)
            buffer_printf(out, ",\"type\":\"%s\"", column_type_names[narrowest(seen[column])]);
        buffer_append_byte(out, '}');
    }
    buffer_append_string(out, "]}");
    return QUERY_DONE;
}

static void note_row(struct query *query, struct columns_state *state, row_id row)
{
    const struct image *image = query->image;
    struct cell_cursor cursor = {0};
    uint32_t count = rows_sort_out_strings(image, row, state->has_strings, state->others);
    for (const uint32_t *column = state->others; column < state->others + count; column++)
        state->seen[*column] |=
            classify(query, image->ops->read_cell(image, row, *column, &cursor, &query->scratch));
}

static bool begin_pass(struct columns_state *state, size_t width)
{
    state->seen = calloc(width, sizeof *state->seen);
    state->has_strings = calloc(width, sizeof *state->has_strings);
    state->others = calloc(width, sizeof *state->others);
    state->c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    return state->seen && state->has_strings && state->others && state->c_locale;
}

static enum query_step finish(struct query *query, struct columns_state *state)
{
    if (!image_check_intact(query->image, query->err))
        return QUERY_FAILED;
    for (uint32_t column = 0; column < query->image->column_count; column++)
        state->seen[column] |= state->has_strings[column] ? SEEN_TEXT : 0;
    write_columns(query, state->seen);
    unsigned char *none = NULL;
    if (query->types && !query_lacks_memory(query) &&
        atomic_compare_exchange_strong(&query->types->seen, &none, state->seen))
        state->seen = NULL;
    return QUERY_DONE;
}

static bool wants_types(const struct query *query)
{
    return option_given(&query->options, OPTION_TYPES);
}

static enum query_step step(struct query *query, struct step_budget budget)
{
    const struct image *image = query->image;
    struct columns_state *state = query->state;
    if (!wants_types(query))
        return write_columns(query, NULL);
    const unsigned char *known = query->types ? query->types->seen : NULL;
    if (known)
        return write_columns(query, known);
    if (!state->seen && !begin_pass(state, image->column_count))
        return query_no_memory(query);
    for (size_t work = 0; work < budget.work; work++) {
        row_id row = image->ops->next(image, &state->cursor, &query->scratch);
        if (row == NO_ROW)
            return finish(query, state);
        note_row(query, state, row);
    }
    return QUERY_AGAIN;
}

static void release(struct query *query)
{
    struct columns_state *state = query->state;
    free(state->seen);
    free(state->has_strings);
    free(state->others);
    if (state->c_locale)
        freelocale(state->c_locale);
}

const struct query_operation columns_operation = {
    .options = TAKES_VERSION | TAKES(OPTION_TYPES),
    .state_size = sizeof(struct columns_state),
    .may_block = wants_types,
    .step = step,
    .release = release,
};
