#include "proto/json_write.h"

#include "proto/number.h"
#include "proto/text_search.h"
#include "proto/utf8.h"

void json_write_escape(struct buffer *out, unsigned char byte)
{
    static const char named[] = "\"\\\b\f\n\r\t";
    static const char hex[] = "0123456789abcdef";
    const char *found = memchr(named, byte, sizeof named - 1);
    if (found)
        buffer_append(out, (char[]){'\\', "\"\\bfnrt"[found - named]}, 2);
    else
        buffer_append(out, (char[]){'\\', 'u', '0', '0', hex[byte >> 4], hex[byte & 15]}, 6);
}

static __attribute__((noinline)) void write_any_string(struct buffer *out, struct text text)
{
    buffer_append_byte(out, '"');
    for (size_t at = 0; at < text.size; at++) {
        size_t start = at;
        unsigned char seen = 0;
        for (; at < text.size; at++) {
            unsigned char byte = (unsigned char)text.data[at];
            if (byte < ' ' || byte == '"' || byte == '\\')
                break;
            seen |= byte;
        }
        struct text run = {text.data + start, at - start};
        if (seen & 0x80)
            utf8_append_repaired(out, run);
        else
            buffer_append_text(out, run);
        if (at < text.size)
            json_write_escape(out, (unsigned char)text.data[at]);
    }
    buffer_append_byte(out, '"');
}

static inline byte_vector are_not_plain_ascii(byte_vector bytes)
{
    return (bytes == '"') | (bytes == '\\') | (bytes < ' ');
}

void json_write_string(struct buffer *out, struct text text)
{
    if (text_has(text, are_not_plain_ascii)) {
        write_any_string(out, text);
        return;
    }
    char *room = buffer_reserve(out, text.size + 2);
    if (!room)
        return;
    room[0] = '"';
    *bytes_put(room + 1, text) = '"';
    out->size += text.size + 2;
}

void json_write_number(struct buffer *out, struct text spelling)
{
    if (number_has_leading_zero(spelling))
        json_write_string(out, spelling);
    else
        buffer_append_text(out, spelling);
}

void json_write_error(struct buffer *out, const struct error *err)
{
    buffer_append_string(out, "{\"error\":{\"code\":\"");
    buffer_append_string(out, error_name(err->code));
    buffer_append_string(out, "\",\"message\":");
    json_write_string(out, text_of(err->message));
    buffer_append_string(out, "}}");
}
