#include "proto/image/rows/codec.h"

#include "proto/utf8.h"

void codec_append(struct buffer *out, const struct codec *codec, struct text packed)
{
    for (char *room; packed.size && (room = buffer_reserve(out, PIECE_ROOM));)
        out->size += (size_t)(codec_take_piece(codec, &packed, room) - room);
}

/* Only the escapes that json_write_string makes. */
static size_t escape_size(struct text text)
{
    if (text.size >= 2 && text.data[1] && strchr("\"\\bfnrt", text.data[1]))
        return 2;
    bool control = text.size >= 6 &&
                   (text_starts_with(text, "\\u000") || text_starts_with(text, "\\u001")) &&
                   text.data[5] && strchr("0123456789abcdef", text.data[5]);
    return control ? 6 : 0;
}

size_t codec_unit_size(struct text text, bool string)
{
    uint8_t first = (uint8_t)text.data[0];
    if (first >= 0x80)
        return utf8_character_size(text);
    if (string && first == '\\')
        return escape_size(text);
    return !string || (first >= ' ' && first != '"');
}

size_t codec_valid_prefix(struct text text, bool string)
{
    if (!string)
        return utf8_valid_prefix(text);
    const char *end = text.data + text.size;
    const char *at = text.data;
    for (size_t size; (at = skip_plain_ascii(at, end)) < end &&
                      (size = codec_unit_size(text_between(at, end), true));)
        at += size;
    return (size_t)(at - text.data);
}
