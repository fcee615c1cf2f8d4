#include "proto/image/match/domain.h"

#include <idn2.h>

#include "proto/bytes.h"

/* Four bytes for each character of the longest name. */
enum { LONGEST_UNICODE_NAME = 1024 };

/* What a byte of a name becomes, or 0. Underscores are not in the standard, but hosts have them. */
static const char folded[256] =
    {
        ['-'] = '-', ['.'] = '.', ['_'] = '_', ['0'] = '0', '1', '2', '3', '4', '5', '6', '7', '8',
        '9',         ['A'] = 'a', 'b',         'c',         'd', 'e', 'f', 'g', 'h', 'i', 'j', 'k',
        'l',         'm',         'n',         'o',         'p', 'q', 'r', 's', 't', 'u', 'v', 'w',
        'x',         'y',         'z',         ['a'] = 'a', 'b', 'c', 'd', 'e', 'f', 'g', 'h', 'i',
        'j',         'k',         'l',         'm',         'n', 'o', 'p', 'q', 'r', 's', 't', 'u',
        'v',         'w',         'x',         'y',         'z',
};

/* Appends nothing if it fails. */
static bool append_ascii(struct buffer *out, struct text name)
{
    name.size -= name.size && name.data[name.size - 1] == '.';
    char *room = buffer_reserve(out, name.size);
    if (!room || !name.size)
        return false;
    size_t at = name.data[0] == '*' && (name.size == 1 || name.data[1] == '.');
    room[0] = '*';
    bool bad = false;
    char before = at ? '*' : '.';
    for (; at < name.size; at++) {
        char byte = folded[(uint8_t)name.data[at]];
        bad |= (byte == 0) | ((byte == '.') & (before == '.'));
        room[at] = before = byte;
    }
    if (bad || before == '.')
        return false;
    out->size += name.size;
    return true;
}

/* As browsers do, by UTS 46. Its older rules are for what the newer forbid, such as symbols. */
static bool append_unicode(struct buffer *out, struct text name)
{
    char string[LONGEST_UNICODE_NAME];
    if (!name.size || name.size >= sizeof string || memchr(name.data, 0, name.size))
        return false;
    *bytes_put(string, name) = '\0';
    char *ascii = NULL;
    int result = idn2_to_ascii_8z(string, &ascii, IDN2_NFC_INPUT | IDN2_NONTRANSITIONAL);
    if (result == IDN2_DISALLOWED)
        result = idn2_to_ascii_8z(string, &ascii, IDN2_NFC_INPUT | IDN2_TRANSITIONAL);
    out->failed |= result == IDN2_MALLOC;
    bool valid = result == IDN2_OK && append_ascii(out, text_of(ascii));
    idn2_free(ascii);
    return valid;
}

static bool is_ascii(struct text text)
{
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] & 0x80)
            return false;
    return true;
}

bool domain_append(struct buffer *out, struct text name)
{
    if (append_ascii(out, name))
        return true;
    name = text_trim(name);
    return is_ascii(name) ? append_ascii(out, name) : append_unicode(out, name);
}
