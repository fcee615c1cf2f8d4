#include "proto/tsv.h"

#include "proto/percent.h"
#include "proto/text_search.h"

/* The first few are escaped on the way out; ClickHouse may send any of them. */
static const char bytes[] = "\\\t\n\r\0\b\f\a\v";
static const char letters[] = "\\tnr0bfav";
enum { ESCAPED_ON_OUTPUT = 5 };

static inline byte_vector may_need_escape(byte_vector some)
{
    return are_control_characters(some) | (some == '\\');
}

void tsv_append_escaped(struct buffer *out, struct text text)
{
    if (!text_has(text, may_need_escape)) {
        buffer_append_text(out, text);
        return;
    }
    size_t start = 0;
    for (size_t at = 0; at < text.size; at++) {
        if ((unsigned char)text.data[at] > '\r' && text.data[at] != '\\')
            continue;
        const char *found = memchr(bytes, text.data[at], ESCAPED_ON_OUTPUT);
        if (!found)
            continue;
        buffer_append(out, text.data + start, at - start);
        buffer_append(out, (char[]){'\\', letters[found - bytes]}, 2);
        start = at + 1;
    }
    if (start < text.size)
        buffer_append(out, text.data + start, text.size - start);
}

void tsv_append_unescaped(struct buffer *out, struct text field)
{
    for (size_t at = 0; at < field.size; at++) {
        char byte = field.data[at];
        if (byte == '\\' && at + 1 < field.size) {
            byte = field.data[++at];
            const char *found = memchr(letters, byte, sizeof letters - 1);
            int coded = byte == 'x' ? hex_byte_value(field, at + 1) : -1;
            if (found) {
                byte = bytes[found - letters];
            } else if (coded >= 0) {
                byte = (char)coded;
                at += 2;
            }
        }
        buffer_append_byte(out, byte);
    }
}
