#include "client/engines/duckdb/input.h"

#include <arpa/inet.h>
#include <endian.h>
#include <stdio.h>

#include "proto/timestamp.h"

_Static_assert(SPELLING_SIZE >= INET6_ADDRSTRLEN && (int)SPELLING_SIZE >= (int)TIMESTAMP_SIZE,
               "every spelling fits");

/* DuckDB flips this bit of a UUID or an IPv6 address, so that they sort as signed numbers. */
static const uint64_t TOP_BIT = UINT64_C(1) << 63;

/* The inet extension's type is a struct of family, address and prefix length. */
static bool open_address(struct input_vector *input, duckdb_vector vector, duckdb_logical_type type)
{
    static const duckdb_type members[] = {DUCKDB_TYPE_UTINYINT, DUCKDB_TYPE_HUGEINT,
                                          DUCKDB_TYPE_USMALLINT};
    static const char *const names[] = {"ip_type", "address", "mask"};
    bool matches = duckdb_struct_type_child_count(type) == COUNT_OF(members);
    for (idx_t i = 0; matches && i < COUNT_OF(members); i++) {
        duckdb_logical_type member = duckdb_struct_type_child_type(type, i);
        char *name = duckdb_struct_type_child_name(type, i);
        matches = duckdb_get_type_id(member) == members[i] && name && !strcmp(name, names[i]);
        duckdb_free(name);
        duckdb_destroy_logical_type(&member);
    }
    if (matches) {
        input->address_families = duckdb_vector_get_data(duckdb_struct_vector_get_child(vector, 0));
        input->data = duckdb_vector_get_data(duckdb_struct_vector_get_child(vector, 1));
    }
    return matches;
}

static bool open_timestamp(struct input_vector *input, duckdb_vector vector, int scale)
{
    input->storage = DUCKDB_TYPE_BIGINT;
    input->scale = scale;
    input->data = duckdb_vector_get_data(vector);
    return true;
}

static bool open_as(struct input_vector *input, duckdb_vector vector, duckdb_logical_type type)
{
    *input = (struct input_vector){.logical_type = type,
                                   .type = duckdb_get_type_id(type),
                                   .validity = duckdb_vector_get_validity(vector)};
    input->storage = input->type;
    switch (input->type) {
    case DUCKDB_TYPE_STRUCT:
        return open_address(input, vector, type);
    case DUCKDB_TYPE_ENUM:
        input->storage = duckdb_enum_internal_type(type);
        break;
    case DUCKDB_TYPE_DECIMAL:
        input->storage = duckdb_decimal_internal_type(type);
        input->scale = duckdb_decimal_scale(type);
        break;
    case DUCKDB_TYPE_DATE:
        input->storage = DUCKDB_TYPE_INTEGER;
        break;
    case DUCKDB_TYPE_TIMESTAMP_S:
        return open_timestamp(input, vector, 0);
    case DUCKDB_TYPE_TIMESTAMP_MS:
        return open_timestamp(input, vector, 3);
    case DUCKDB_TYPE_TIMESTAMP:
    case DUCKDB_TYPE_TIMESTAMP_TZ:
        return open_timestamp(input, vector, 6);
    case DUCKDB_TYPE_TIMESTAMP_NS:
        return open_timestamp(input, vector, 9);
    case DUCKDB_TYPE_VARCHAR:
    case DUCKDB_TYPE_UUID:
    case DUCKDB_TYPE_UBIGINT:
    case DUCKDB_TYPE_HUGEINT:
    case DUCKDB_TYPE_UHUGEINT:
    case DUCKDB_TYPE_FLOAT:
    case DUCKDB_TYPE_DOUBLE:
    case DUCKDB_TYPE_SQLNULL:
        break;
    default:
        if (!input_has_integers(input))
            return false;
    }
    input->data = duckdb_vector_get_data(vector);
    return true;
}

bool input_open(struct input_vector *input, duckdb_vector vector, const char *what,
                struct error *err)
{
    return open_as(input, vector, duckdb_vector_get_column_type(vector)) ||
           error_set(err, ERROR_BAD_REQUEST,
                     "%s must be text, a number, a UUID, an address, a date or a "
                     "timestamp; cast it to VARCHAR, or an array to VARCHAR[]",
                     what);
}

void input_close(struct input_vector *input)
{
    for (size_t i = 0; i < input->labels.size / sizeof(char *); i++)
        duckdb_free(((char **)input->labels.data)[i]);
    buffer_free(&input->labels);
    duckdb_destroy_logical_type(&input->logical_type);
}

/* DuckDB's name, C's name */
#define INTEGER_TYPES(X)                                                                           \
    X(DUCKDB_TYPE_TINYINT, int8_t)                                                                 \
    X(DUCKDB_TYPE_SMALLINT, int16_t)                                                               \
    X(DUCKDB_TYPE_INTEGER, int32_t)                                                                \
    X(DUCKDB_TYPE_BIGINT, int64_t)                                                                 \
    X(DUCKDB_TYPE_UTINYINT, uint8_t)                                                               \
    X(DUCKDB_TYPE_USMALLINT, uint16_t)                                                             \
    X(DUCKDB_TYPE_UINTEGER, uint32_t)

bool input_has_integers(const struct input_vector *input)
{
#define X(name, c_type) input->type == (name) ||
    return INTEGER_TYPES(X) false;
#undef X
}

int64_t input_integer(const struct input_vector *input, idx_t row)
{
    switch (input->storage) {
#define X(name, c_type)                                                                            \
    case name:                                                                                     \
        return ((const c_type *)input->data)[row];
        INTEGER_TYPES(X)
#undef X
    default:
        return 0;
    }
}

static unsigned __int128 wide_bits(const struct input_vector *input, idx_t row)
{
    duckdb_uhugeint halves = ((const duckdb_uhugeint *)input->data)[row];
    return (unsigned __int128)halves.upper << 64 | halves.lower;
}

/* An integer of any width, or a decimal. A whole decimal has no fraction, to find integer keys. */
static struct lookup_text spell_exact(const struct input_vector *input, idx_t row,
                                      char room[SPELLING_SIZE])
{
    unsigned __int128 number;
    if (input->storage == DUCKDB_TYPE_HUGEINT || input->storage == DUCKDB_TYPE_UHUGEINT)
        number = wide_bits(input, row);
    else if (input->storage == DUCKDB_TYPE_UBIGINT)
        number = ((const uint64_t *)input->data)[row];
    else
        number = (unsigned __int128)input_integer(input, row);
    bool negative = input->storage != DUCKDB_TYPE_UHUGEINT && number >> 127;
    number = negative ? -number : number;

    char *end = room + SPELLING_SIZE, *start = end;
    bool whole = true;
    for (int place = -input->scale; number || place <= 0; place++, number /= 10) {
        if (place == 0 && input->scale)
            *--start = '.';
        if (place == 0 && whole)
            end = start;
        *--start = (char)('0' + number % 10);
        whole = whole && *start == '0';
    }
    if (negative)
        *--start = '-';
    return (struct lookup_text){start, (size_t)(end - start)};
}

/* DuckDB's shortest spelling, less the ".0" of a whole number. */
static size_t spell_float(const struct input_vector *input, idx_t row, char room[SPELLING_SIZE])
{
    duckdb_value value = input->type == DUCKDB_TYPE_FLOAT
                             ? duckdb_create_float(((const float *)input->data)[row])
                             : duckdb_create_double(((const double *)input->data)[row]);
    char *spelling = duckdb_get_varchar(value);
    size_t size = (size_t)snprintf(room, SPELLING_SIZE, "%s", spelling);
    duckdb_free(spelling);
    duckdb_destroy_value(&value);
    return text_ends_with((struct text){room, size}, ".0") ? size - 2 : size;
}

static size_t spell_uuid(const struct input_vector *input, idx_t row, char room[SPELLING_SIZE])
{
    duckdb_uhugeint halves = ((const duckdb_uhugeint *)input->data)[row];
    char *at = room;
    for (int digit = 0; digit < 32; digit++) {
        uint64_t half = digit < 16 ? halves.upper ^ TOP_BIT : halves.lower;
        if (digit == 8 || digit == 12 || digit == 16 || digit == 20)
            *at++ = '-';
        *at++ = "0123456789abcdef"[half >> (60 - digit % 16 * 4) & 15];
    }
    return (size_t)(at - room);
}

static size_t spell_address(const struct input_vector *input, idx_t row, char room[SPELLING_SIZE])
{
    enum { FAMILY_IPV4 = 1 };
    duckdb_uhugeint halves = ((const duckdb_uhugeint *)input->data)[row];
    if (input->address_families[row] == FAMILY_IPV4)
        inet_ntop(AF_INET, &(uint32_t){htobe32((uint32_t)halves.lower)}, room, SPELLING_SIZE);
    else
        inet_ntop(AF_INET6, (uint64_t[]){htobe64(halves.upper ^ TOP_BIT), htobe64(halves.lower)},
                  room, SPELLING_SIZE);
    return strlen(room);
}

/* A date as 2024-07-07, a timestamp in RFC 3339. Infinities become the ends of that calendar. */
static size_t spell_time(const struct input_vector *input, idx_t row, char room[SPELLING_SIZE])
{
    static const int64_t first = -62135596800000, last = 253402300799999;
    __int128 moment = (__int128)input_integer(input, row) * 1000;
    if (input->type == DUCKDB_TYPE_DATE)
        moment *= 86400;
    int64_t unit = 1;
    for (int i = 0; i < input->scale; i++)
        unit *= 10;
    moment = moment / unit - (moment % unit < 0);
    timestamp_format(room, moment < first ? first : moment > last ? last : (int64_t)moment);
    return strcspn(room, input->type == DUCKDB_TYPE_DATE ? "T" : "");
}

static struct lookup_text spell_enum(struct input_vector *input, idx_t row)
{
    char *label = NULL;
    if (buffer_reserve(&input->labels, sizeof label))
        label = duckdb_enum_dictionary_value(input->logical_type, (idx_t)input_integer(input, row));
    input->labels.failed |= !label;
    buffer_append(&input->labels, (const void *)&label, sizeof label);
    return (struct lookup_text){label, label ? strlen(label) : 0};
}

struct lookup_text input_spell(struct input_vector *input, idx_t row, char room[SPELLING_SIZE])
{
    switch (input->type) {
    case DUCKDB_TYPE_ENUM:
        return spell_enum(input, row);
    case DUCKDB_TYPE_UUID:
        return (struct lookup_text){room, spell_uuid(input, row, room)};
    case DUCKDB_TYPE_STRUCT:
        return (struct lookup_text){room, spell_address(input, row, room)};
    case DUCKDB_TYPE_FLOAT:
    case DUCKDB_TYPE_DOUBLE:
        return (struct lookup_text){room, spell_float(input, row, room)};
    case DUCKDB_TYPE_DATE:
    case DUCKDB_TYPE_TIMESTAMP_S:
    case DUCKDB_TYPE_TIMESTAMP_MS:
    case DUCKDB_TYPE_TIMESTAMP:
    case DUCKDB_TYPE_TIMESTAMP_TZ:
    case DUCKDB_TYPE_TIMESTAMP_NS:
        return (struct lookup_text){room, spell_time(input, row, room)};
    default:
        return spell_exact(input, row, room);
    }
}
