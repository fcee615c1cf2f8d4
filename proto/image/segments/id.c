#include "proto/image/segments/id.h"

#include <xxhash.h>

#include "proto/json_write.h"
#include "proto/number.h"
#include "proto/percent.h"
#include "proto/utf8.h"
#include "proto/vector.h"

/* An odd number of digits leaves the last byte's low half zero. */
enum id_form { FORM_TEXT, FORM_HEX_EVEN, FORM_HEX_ODD };

typedef unsigned char digit_vector __attribute__((vector_size(VECTOR_SIZE)));
typedef uint16_t pair_vector __attribute__((vector_size(VECTOR_SIZE)));
typedef unsigned char packed_vector __attribute__((vector_size(VECTOR_SIZE / 2)));

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a pair's first digit is its low byte");

static bool pack_vector(char *out, const char *digits)
{
    digit_vector bytes = (digit_vector)vector_load(digits);
    byte_vector decimal = bytes - '0' < 10;
    byte_vector letter = (bytes | 0x20) - 'a' < 6;
    if (vector_mask(decimal | letter) != 0xffff)
        return false;
    pair_vector pairs = (pair_vector)((bytes & 15) + ((digit_vector)letter & 9));
    packed_vector packed = __builtin_convertvector(pairs << 4 | pairs >> 8, packed_vector);
    memcpy(out, &packed, sizeof packed);
    return true;
}

static bool pack_hex(char *out, struct text id)
{
    size_t at = 0;
    for (; id.size - at >= VECTOR_SIZE; at += VECTOR_SIZE)
        if (!pack_vector(out + at / 2, id.data + at))
            return false;
    for (; at < id.size; at += 2) {
        int high = hex_digit_value(id.data[at]);
        int low = at + 1 < id.size ? hex_digit_value(id.data[at + 1]) : 0;
        if (high < 0 || low < 0)
            return false;
        out[at / 2] = (char)(high << 4 | low);
    }
    return true;
}

struct text id_encode(char *out, struct text id)
{
    if (pack_hex(out + 1, id)) {
        out[0] = id.size % 2 ? FORM_HEX_ODD : FORM_HEX_EVEN;
        return (struct text){out, 1 + (id.size + 1) / 2};
    }
    out[0] = FORM_TEXT;
    memcpy(out + 1, id.data, id.size);
    return (struct text){out, 1 + id.size};
}

bool id_is_hex(struct text stored)
{
    return stored.data[0] != FORM_TEXT;
}

static struct text body_of(struct text stored)
{
    return (struct text){stored.data + 1, stored.size - 1};
}

bool id_is_well_formed(struct text stored)
{
    struct text body = body_of(stored);
    if (id_is_hex(stored))
        return 2 * body.size <= MAX_NAME_SIZE &&
               (stored.data[0] == FORM_HEX_EVEN ||
                (stored.data[0] == FORM_HEX_ODD && (body.data[body.size - 1] & 15) == 0));
    size_t digits = 0;
    while (digits < body.size && hex_digit_value(body.data[digits]) >= 0)
        digits++;
    return digits < body.size && body.size <= MAX_NAME_SIZE && utf8_valid_prefix(body) == body.size;
}

static void unpack_vector(char *digits, const char *bytes)
{
    packed_vector packed;
    memcpy(&packed, bytes, sizeof packed);
    pair_vector pairs = __builtin_convertvector(packed, pair_vector);
    byte_vector values = (byte_vector)(pairs >> 4 | (pairs & 15) << 8);
    values += '0' + ((values > 9) & ('a' - '9' - 1));
    memcpy(digits, &values, sizeof values);
}

void id_append_text(struct buffer *out, struct text stored)
{
    static const char digits[] = "0123456789abcdef";
    struct text body = body_of(stored);
    if (!id_is_hex(stored)) {
        buffer_append_text(out, body);
        return;
    }
    char *room = buffer_reserve(out, 2 * body.size);
    if (!room)
        return;
    size_t i = 0;
    for (; body.size - i >= sizeof(packed_vector); i += sizeof(packed_vector))
        unpack_vector(room + 2 * i, body.data + i);
    for (; i < body.size; i++) {
        unsigned char byte = (unsigned char)body.data[i];
        room[2 * i] = digits[byte >> 4];
        room[2 * i + 1] = digits[byte & 15];
    }
    out->size += 2 * body.size - (stored.data[0] == FORM_HEX_ODD);
}

void id_append_json(struct buffer *out, struct text stored)
{
    if (!id_is_hex(stored)) {
        json_write_string(out, body_of(stored));
        return;
    }
    buffer_append_byte(out, '"');
    id_append_text(out, stored);
    buffer_append_byte(out, '"');
}

struct text id_of_value(struct text stored, struct buffer *scratch)
{
    struct buffer spelling = {0};
    struct buffer value = {0};
    struct text id = {0};
    id_append_text(&spelling, stored);
    if (number_append_respelled(&value, buffer_text(&spelling)) && value.size <= MAX_NAME_SIZE) {
        char *room = buffer_reserve(scratch, value.size + 1);
        if (room)
            id = id_encode(room, buffer_text(&value));
    }
    scratch->failed |= spelling.failed || value.failed;
    buffer_free(&spelling);
    buffer_free(&value);
    return id;
}

uint32_t id_hash(struct text stored)
{
    return (uint32_t)(XXH3_64bits(stored.data, stored.size) >> 32);
}
