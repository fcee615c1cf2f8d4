#include "proto/percent.h"

int hex_byte_value(struct text text, size_t at)
{
    if (at + 2 > text.size)
        return -1;
    int high = hex_digit_value(text.data[at]);
    int low = hex_digit_value(text.data[at + 1]);
    return high < 0 || low < 0 ? -1 : high * 16 + low;
}

static bool is_unreserved(unsigned char byte)
{
    int lower = byte | 0x20;
    return (lower >= 'a' && lower <= 'z') || (byte >= '0' && byte <= '9') || byte == '-' ||
           byte == '.' || byte == '_' || byte == '~';
}

void percent_append_encoded(struct buffer *out, struct text text, bool keep_slashes)
{
    static const char hex[] = "0123456789ABCDEF";
    for (size_t at = 0; at < text.size; at++) {
        unsigned char byte = (unsigned char)text.data[at];
        if (is_unreserved(byte) || (keep_slashes && byte == '/'))
            buffer_append_byte(out, (char)byte);
        else
            buffer_append(out, (char[]){'%', hex[byte >> 4], hex[byte & 15]}, 3);
    }
}

bool percent_append_decoded(struct buffer *out, struct text text, bool plus_is_space)
{
    bool well_formed = true;
    char *room = buffer_reserve(out, text.size);
    if (!room)
        return true;
    size_t size = 0;
    for (size_t at = 0; at < text.size; at++) {
        char byte = text.data[at];
        int coded = byte == '%' ? hex_byte_value(text, at + 1) : -1;
        if (coded >= 0) {
            byte = (char)coded;
            at += 2;
        } else if (byte == '%') {
            well_formed = false;
        } else if (byte == '+' && plus_is_space) {
            byte = ' ';
        }
        room[size++] = byte;
    }
    out->size += size;
    return well_formed;
}
