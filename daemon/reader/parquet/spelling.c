#include "daemon/reader/parquet/spelling.h"

#include <math.h>

#include "daemon/reader/parquet/wire.h"
#include "daemon/reader/typed.h"
#include "proto/utf8.h"
#include "proto/vector.h"

enum {
    WIDEST_DECIMAL = 32, /* bytes, which hold 77 digits */
    GREATEST_SCALE = 77,
    DECIMAL_SIZE = 84,
    INTERVAL_SIZE = 12,
    UUID_SIZE = 16,
    JULIAN_DAY_OF_1970 = 2440588,
    BILLION = 1000000000,
};

/* An annotation that does not fit the physical type is ignored, as the format asks. */
static enum spelling_kind kind_of(const struct schema_node *leaf)
{
    static const enum spelling_kind unannotated[PHYSICAL_GROUP] = {
        SPELL_BOOLEAN, SPELL_INTEGER, SPELL_INTEGER, SPELL_INT96,
        SPELL_FLOAT,   SPELL_FLOAT,   SPELL_TEXT,    SPELL_TEXT,
    };
    enum spelling_kind kind = unannotated[leaf->physical];
    if (leaf->logical == LOGICAL_DECIMAL && (kind == SPELL_INTEGER || kind == SPELL_TEXT))
        return SPELL_DECIMAL;
    if (leaf->logical == LOGICAL_DATE && leaf->physical == PHYSICAL_INT32)
        return SPELL_DATE;
    if (leaf->logical == LOGICAL_TIME && kind == SPELL_INTEGER && leaf->scale)
        return SPELL_TIME;
    if (leaf->logical == LOGICAL_TIMESTAMP && kind == SPELL_INTEGER && leaf->scale)
        return SPELL_TIMESTAMP;
    if (leaf->physical != PHYSICAL_FIXED_BYTES)
        return kind;
    if (leaf->logical == LOGICAL_UUID && leaf->width == UUID_SIZE)
        return SPELL_UUID;
    if (leaf->logical == LOGICAL_INTERVAL && leaf->width == INTERVAL_SIZE)
        return SPELL_INTERVAL;
    return leaf->logical == LOGICAL_FLOAT16 && leaf->width == 2 ? SPELL_FLOAT : kind;
}

struct value_spelling spelling_of(const struct schema_node *leaf, enum declared_type declared,
                                  bool as_hex)
{
    struct value_spelling spelling = {
        .kind = kind_of(leaf),
        .scale = leaf->scale,
        .is_unsigned = leaf->is_unsigned,
        .is_big_endian = leaf->physical >= PHYSICAL_BYTES,
        .is_utc = declared == DECLARED_UTC_TIMESTAMP ||
                  (leaf->is_utc && declared != DECLARED_LOCAL_TIMESTAMP),
        .as_double = declared == DECLARED_DOUBLE,
    };
    if (as_hex && (spelling.kind == SPELL_TEXT || spelling.kind == SPELL_UUID))
        spelling.kind = SPELL_HEX;
    /* The table has widened the column since the file was written. */
    if (spelling.kind == SPELL_DATE && declared == DECLARED_LOCAL_TIMESTAMP)
        spelling = (struct value_spelling){.kind = SPELL_TIMESTAMP, .scale = NANOSECONDS_PER_DAY};
    return spelling;
}

ALWAYS_INLINE bool is_plain_ascii(struct text text)
{
    for (size_t at = 0;; at += VECTOR_SIZE) {
        byte_vector bytes = vector_load(text.data + at);
        unsigned stops = vector_mask((bytes == '"') | (bytes == '\\') | (bytes < ' '));
        if (text.size - at <= VECTOR_SIZE)
            return !(stops & ((1U << (text.size - at)) - 1));
        if (stops)
            return false;
    }
}

static bool classify_other_text(struct cell *cell)
{
    const char *end = cell->text.data + cell->text.size;
    for (const char *at = cell->text.data; (at = skip_plain_ascii(at, end)) < end;) {
        size_t size = utf8_character_size(text_between(at, end));
        if (size == 0)
            return false;
        if (size == 1)
            cell->kind = CELL_TEXT;
        at += size;
    }
    return true;
}

static void mark_malformed(struct value_spelling *spelling, struct cell *cell)
{
    cell->column = COLUMN_MALFORMED;
    spelling->has_failed = true;
}

static void classify_texts(struct value_spelling *spelling, struct cell *cells, size_t count,
                           uint32_t column)
{
    for (struct cell *cell = cells; cell < cells + count; cell++) {
        cell->column = column;
        cell->kind = CELL_PLAIN;
        if (UNLIKELY(!is_plain_ascii(cell->text)) && !classify_other_text(cell))
            mark_malformed(spelling, cell);
    }
}

ALWAYS_INLINE int64_t load_signed(struct text bytes)
{
    return bytes.size == 4 ? (int32_t)wire_load32(bytes.data) : (int64_t)wire_load64(bytes.data);
}

static char *put_hex(char *at, struct text bytes, bool as_uuid)
{
    for (size_t i = 0; i < bytes.size; i++) {
        if (as_uuid && i >= 4 && i <= 10 && i % 2 == 0)
            *at++ = '-';
        *at++ = "0123456789abcdef"[(uint8_t)bytes.data[i] >> 4];
        *at++ = "0123456789abcdef"[bytes.data[i] & 15];
    }
    return at;
}

static double load_half(const char *at)
{
    unsigned bits = (uint8_t)at[0] | (unsigned)(uint8_t)at[1] << 8;
    int exponent = (int)(bits >> 10 & 31);
    unsigned fraction = bits & 1023;
    double size = exponent ? ldexp(fraction + 1024, exponent - 25) : ldexp(fraction, -24);
    if (exponent == 31)
        size = fraction ? NAN : INFINITY;
    return bits >> 15 ? -size : size;
}

static char *put_float(char *at, struct text bytes, bool as_double, enum cell_kind *kind)
{
    double number;
    enum float_precision precision = FLOAT_DOUBLE;
    if (bytes.size == sizeof(double)) {
        memcpy(&number, bytes.data, sizeof number);
    } else if (bytes.size == sizeof(float)) {
        float single;
        memcpy(&single, bytes.data, sizeof single);
        number = single;
        precision = as_double ? FLOAT_DOUBLE : FLOAT_SINGLE;
    } else {
        number = load_half(bytes.data);
        precision = FLOAT_HALF;
    }
    *kind = isfinite(number) ? CELL_NUMBER : CELL_PLAIN;
    return typed_put_real(at, number, precision);
}

/* The digits of a big-endian number in two's complement, without its sign, up to `end`. */
static char *put_magnitude_before(char *end, struct text bytes, bool negative)
{
    uint32_t limbs[WIDEST_DECIMAL / 4] = {0};
    size_t count = (bytes.size + 3) / 4;
    for (size_t i = 0, carry = negative; i < bytes.size; i++, carry >>= 8) {
        carry += (uint8_t)(bytes.data[bytes.size - 1 - i] ^ (negative ? 0xff : 0));
        limbs[i / 4] |= (uint32_t)(carry & 0xff) << i % 4 * 8;
    }
    while (count) {
        uint64_t rest = 0;
        for (size_t i = count; i-- > 0; rest %= BILLION) {
            rest = rest << 32 | limbs[i];
            limbs[i] = (uint32_t)(rest / BILLION);
        }
        while (count && !limbs[count - 1])
            count--;
        for (int i = 0; i < 9 && (rest || count); i++, rest /= 10)
            *--end = (char)('0' + rest % 10);
    }
    return end;
}

static char *put_decimal(char *at, struct text bytes, const struct value_spelling *spelling)
{
    uint64_t swapped;
    if (!spelling->is_big_endian) {
        swapped = __builtin_bswap64((uint64_t)load_signed(bytes));
        bytes = (struct text){(const char *)&swapped, sizeof swapped};
    }
    if (!bytes.size || bytes.size > WIDEST_DECIMAL || (uint64_t)spelling->scale > GREATEST_SCALE)
        return at;
    bool negative = *bytes.data & 0x80;
    char digits[DECIMAL_SIZE];
    char *end = digits + sizeof digits;
    char *point = end - spelling->scale;
    char *first = put_magnitude_before(end, bytes, negative);
    while (first >= point)
        *--first = '0';
    *at = '-';
    at = bytes_put(at + negative, text_between(first, point));
    *at = '.';
    return bytes_put(at + (point < end), text_between(point, end));
}

/* Spark's conversion overflows for far years, and the same overflow here undoes that. */
static char *put_int96(char *at, const char *bytes)
{
    const int64_t per_day = NANOSECONDS_PER_DAY / 1000;
    int64_t nanoseconds = (int64_t)wire_load64(bytes);
    int64_t days = (int64_t)(int32_t)wire_load32(bytes + 8) - JULIAN_DAY_OF_1970;
    int64_t micros = (int64_t)((uint64_t)days * per_day + (uint64_t)(nanoseconds / 1000));
    return typed_put_timestamp(at, micros / per_day, micros % per_day * 1000 + nanoseconds % 1000);
}

static char *put_moment(char *at, struct text bytes, const struct value_spelling *spelling)
{
    if (spelling->kind == SPELL_INT96) {
        at = put_int96(at, bytes.data);
    } else {
        int64_t units = load_signed(bytes);
        int64_t per_day = NANOSECONDS_PER_DAY / spelling->scale;
        if (spelling->kind == SPELL_TIME)
            return units < 0 || units > per_day ? at : typed_put_time(at, units * spelling->scale);
        at = typed_put_timestamp(at, units / per_day, units % per_day * spelling->scale);
    }
    *at = 'Z';
    return at + spelling->is_utc;
}

/* Months, days and milliseconds, as P14M3DT1.500S. */
static char *put_interval(char *at, const char *bytes)
{
    uint32_t milliseconds = wire_load32(bytes + 8);
    *at++ = 'P';
    at = bytes_put(typed_put_unsigned(at, wire_load32(bytes)), TEXT("M"));
    at = bytes_put(typed_put_unsigned(at, wire_load32(bytes + 4)), TEXT("DT"));
    at = typed_put_unsigned(at, milliseconds / 1000);
    if (milliseconds % 1000) {
        char *point = at;
        at = typed_put_unsigned(at, 1000 + milliseconds % 1000);
        *point = '.';
    }
    return bytes_put(at, TEXT("S"));
}

/* Writes nothing if the value is none of its type. */
ALWAYS_INLINE char *put_value(char *at, struct text bytes, const struct value_spelling *spelling,
                              enum cell_kind *kind)
{
    *kind = CELL_PLAIN;
    switch (spelling->kind) {
    case SPELL_BOOLEAN:
        *kind = CELL_JSON;
        return bytes_put(at, *bytes.data ? TEXT("true") : TEXT("false"));
    case SPELL_INTEGER:
        *kind = CELL_NUMBER;
        if (!spelling->is_unsigned)
            return typed_put_integer(at, load_signed(bytes));
        return typed_put_unsigned(at, bytes.size == 4 ? wire_load32(bytes.data)
                                                      : wire_load64(bytes.data));
    case SPELL_FLOAT:
        return put_float(at, bytes, spelling->as_double, kind);
    case SPELL_DECIMAL:
        *kind = CELL_NUMBER;
        return put_decimal(at, bytes, spelling);
    case SPELL_DATE:
        return typed_put_date(at, load_signed(bytes));
    case SPELL_TIME:
    case SPELL_TIMESTAMP:
    case SPELL_INT96:
        return put_moment(at, bytes, spelling);
    case SPELL_INTERVAL:
        return put_interval(at, bytes.data);
    default:
        return put_hex(at, bytes, spelling->kind == SPELL_UUID);
    }
}

bool spelling_apply(struct value_spelling *spelling, struct cell *cells, size_t count,
                    uint32_t column, struct region *spelled, struct error *err)
{
    if (spelling->kind == SPELL_TEXT) {
        classify_texts(spelling, cells, count, column);
        return true;
    }
    size_t most = count * (spelling->kind == SPELL_DECIMAL ? DECIMAL_SIZE : TYPED_SIZE);
    for (size_t i = 0; spelling->kind == SPELL_HEX && i < count; i++)
        most += 2 * cells[i].text.size;
    if (!region_reserve(spelled, most + BATCH_PADDING, err))
        return false;
    char *at = spelled->data;
    for (struct cell *cell = cells; cell < cells + count; cell++) {
        char *end = put_value(at, cell->text, spelling, &cell->kind);
        cell->column = column;
        if (UNLIKELY(end == at) && spelling->kind != SPELL_HEX)
            mark_malformed(spelling, cell);
        cell->text = text_between(at, end);
        at = end;
    }
    return true;
}

const char *spelling_problem(const struct value_spelling *spelling)
{
    if (spelling->kind == SPELL_TEXT)
        return "holds bytes that are not UTF-8; to read binary data, give the column the type "
               "\"hex\" in `types`, or leave it out of `columns`";
    return spelling->kind == SPELL_TIME
               ? "holds a time that lies outside the day; correct it, or leave it out of `columns`"
               : "holds a decimal of more than 76 digits; write it as text, or leave it out of "
                 "`columns`";
}
