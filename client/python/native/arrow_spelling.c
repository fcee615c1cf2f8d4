#include "client/python/native/arrow_spelling.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <time.h>

#include "proto/json_write.h"
#include "proto/number.h"

enum { SECONDS_A_DAY = 86400 };

static double float_at(const struct arrow_value *value)
{
    const void *data = value->array->buffers[1];
    return value->type->width == 4 ? ((const float *)data)[value->index]
                                   : ((const double *)data)[value->index];
}

bool arrow_is_nan(const struct arrow_value *value)
{
    return value->type->kind == ARROW_FLOAT && isnan(float_at(value));
}

static void spell_integer(struct buffer *out, int64_t integer, bool is_signed)
{
    bool is_negative = is_signed && integer < 0;
    if (is_negative)
        buffer_append_byte(out, '-');
    buffer_append_number(out, is_negative ? -(uint64_t)integer : (uint64_t)integer);
}

static bool is_whole(double number)
{
    return fabs(number) < 0x1p53 && number == (double)(int64_t)number;
}

/* With the fewest digits that read back as the same number. */
static void spell_float(struct buffer *out, double number, bool is_single)
{
    if (is_whole(number)) {
        spell_integer(out, (int64_t)number, true);
    } else if (isinf(number)) {
        buffer_append_string(out, number < 0 ? "-Infinity" : "Infinity");
    } else {
        char text[32];
        for (int digits = is_single ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
            (void)snprintf(text, sizeof text, "%.*g", digits, number);
            if ((is_single ? strtof(text, NULL) : strtod(text, NULL)) == number)
                break;
        }
        number_append_value(out, text_of(text));
    }
}

/* `keeps_zeros` gives 5.00 where the type has two decimals. */
static void spell_decimal(struct buffer *out, const struct arrow_value *value, bool keeps_zeros)
{
    const struct arrow_type *type = value->type;
    __int128 number;
    if (type->width == sizeof number)
        memcpy(&number, (const char *)value->array->buffers[1] + value->index * type->width,
               sizeof number);
    else
        number = arrow_integer(type, value->array->buffers[1], value->index);
    unsigned __int128 rest = number < 0 ? -(unsigned __int128)number : (unsigned __int128)number;
    int64_t scale = type->scale;
    for (; !keeps_zeros && scale > 0 && rest % 10 == 0; scale--)
        rest /= 10;

    char digits[40];
    int64_t count = 0;
    do
        digits[count++] = (char)('0' + rest % 10);
    while (rest /= 10);
    if (number < 0)
        buffer_append_byte(out, '-');
    for (int64_t place = count > scale ? count - 1 : scale; place >= 0; place--) {
        buffer_append(out, place < count ? &digits[place] : "0", 1);
        if (place == scale && place)
            buffer_append_byte(out, '.');
    }
    for (; number && scale < 0; scale++)
        buffer_append_byte(out, '0');
}

static void spell_uuid(struct buffer *out, const uint8_t *bytes)
{
    for (int i = 0; i < 16; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10)
            buffer_append_byte(out, '-');
        buffer_append_byte(out, "0123456789abcdef"[bytes[i] >> 4]);
        buffer_append_byte(out, "0123456789abcdef"[bytes[i] & 15]);
    }
}

static void spell_time(struct buffer *out, const struct arrow_type *type, int64_t units)
{
    int64_t whole = units / type->scale, fraction = units % type->scale;
    if (fraction < 0) {
        whole--;
        fraction += type->scale;
    }
    struct tm parts = {0};
    gmtime_r(&(time_t){type->kind == ARROW_DATE ? whole * SECONDS_A_DAY : whole}, &parts);
    buffer_printf(out, "%04ld-%02d-%02d", parts.tm_year + 1900L, parts.tm_mon + 1, parts.tm_mday);
    if (type->kind == ARROW_DATE)
        return;
    buffer_printf(out, "T%02d:%02d:%02d%s", parts.tm_hour, parts.tm_min, parts.tm_sec,
                  fraction ? "." : "");
    for (int64_t unit = type->scale / 10; fraction; fraction %= unit, unit /= 10)
        buffer_append_byte(out, (char)('0' + fraction / unit));
    if (type->is_utc)
        buffer_append_byte(out, 'Z');
}

void arrow_spell(struct buffer *out, const struct arrow_value *value)
{
    const struct arrow_type *type = value->type;
    const void *data = value->array->buffers[1];
    switch (type->kind) {
    case ARROW_BOOLEAN:
        buffer_append_string(out, arrow_bit(data, value->index) ? "true" : "false");
        break;
    case ARROW_FLOAT:
        spell_float(out, float_at(value), type->width == 4);
        break;
    case ARROW_DECIMAL:
        spell_decimal(out, value, false);
        break;
    case ARROW_UUID:
        spell_uuid(out, (const uint8_t *)data + value->index * type->width);
        break;
    case ARROW_DATE:
    case ARROW_TIMESTAMP:
        spell_time(out, type, arrow_integer(type, data, value->index));
        break;
    default:
        spell_integer(out, arrow_integer(type, data, value->index), type->kind == ARROW_SIGNED);
    }
}

/* A bare number is sought as spelled and then by its value, so 5.0 finds either spelling. */
void arrow_spell_json(struct buffer *out, const struct arrow_value *value)
{
    enum arrow_kind kind = value && !arrow_is_nan(value) ? value->type->kind : ARROW_NULL;
    if (kind == ARROW_NULL) {
        buffer_append_string(out, "null");
    } else if (arrow_is_text(value->type)) {
        struct lookup_text text = arrow_text(value);
        json_write_string(out, (struct text){text.data, text.size});
    } else if (kind == ARROW_DECIMAL) {
        spell_decimal(out, value, true);
    } else if (kind == ARROW_FLOAT && !isinf(float_at(value))) {
        arrow_spell(out, value);
        buffer_append_string(out, is_whole(float_at(value)) ? ".0" : "");
    } else {
        buffer_append_byte(out, '"');
        arrow_spell(out, value);
        buffer_append_byte(out, '"');
    }
}
