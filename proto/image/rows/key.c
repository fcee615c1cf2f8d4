#include "proto/image/rows/key.h"

#include "proto/names.h"
#include "proto/number.h"

static void append_text(struct buffer *out, const struct key_style *style, struct text text)
{
    if (style->ignore_case)
        name_append_folded(out, text);
    else
        buffer_append_text(out, text);
}

bool key_append_part(struct buffer *out, const struct key_style *style, uint32_t position,
                     struct key_part part)
{
    if (position > 0)
        append_text(out, style, style->separator);
    if (style->integer && (part.text.size || style->parts == 1))
        return number_append_integer(out, part.text, part.bare);
    append_text(out, style, part.text);
    return true;
}

/* Takes all that is left if no separator starts at or after `from`. */
static struct text take_until(struct text *rest, struct text separator, size_t from)
{
    struct text piece = *rest;
    const char *end = rest->data + rest->size;
    const char *found = rest->size > from ? memmem(rest->data + from, rest->size - from,
                                                   separator.data, separator.size)
                                          : NULL;
    *rest = text_between(found ? found + separator.size : end, end);
    return found ? text_between(piece.data, found) : piece;
}

/* Whether a separator at the start would be a minus sign, rather than the end of an empty part. */
static bool starts_with_sign(struct text rest, struct text separator, uint32_t later_parts)
{
    if (rest.size < 2 || rest.data[0] != '-' || rest.data[1] < '0' || rest.data[1] > '9')
        return false;
    for (size_t from = 1; later_parts--; from = 0) {
        size_t size = rest.size;
        if (take_until(&rest, separator, from).size == size)
            return false;
    }
    return true;
}

bool key_append_asked(struct buffer *out, const struct key_style *style, struct text asked)
{
    struct text separator = style->separator;
    bool splittable = separator.size && (separator.data[0] < '0' || separator.data[0] > '9');
    if (!style->integer || (style->parts > 1 && !splittable)) {
        append_text(out, style, asked);
        return true;
    }
    for (uint32_t position = 0; position < style->parts; position++) {
        uint32_t later = style->parts - position - 1;
        size_t size = asked.size;
        struct text part =
            later ? take_until(&asked, separator, starts_with_sign(asked, separator, later))
                  : asked;
        /* A part that is missing is not an empty one. */
        if (later && part.size == size)
            return false;
        if (!key_append_part(out, style, position, (struct key_part){part, false}))
            return false;
    }
    return true;
}

struct key_parts key_parts_of(const struct key_style *style, const struct row_key *key)
{
    struct text sizes = {0};
    note_find(key->notes, NOTE_PARTS, &sizes);
    return (struct key_parts){key_spelling(key), style->separator, sizes.data, style->parts,
                              key->bare};
}

struct key_part key_parts_take(struct key_parts *parts)
{
    parts->left--;
    if (parts->sizes) {
        uint64_t head = varint_take(&parts->sizes);
        struct text text = bytes_take(&parts->rest.data, head >> 1);
        parts->rest.data += parts->left ? parts->separator.size : 0;
        return (struct key_part){text, head & 1};
    }
    struct text text = parts->left ? take_until(&parts->rest, parts->separator, 0) : parts->rest;
    return (struct key_part){text, parts->bare};
}

struct key_part key_part_at(const struct key_style *style, const struct row_key *key,
                            uint32_t position)
{
    struct key_parts parts = key_parts_of(style, key);
    while (position--)
        key_parts_take(&parts);
    return key_parts_take(&parts);
}

static bool halves_equal(const struct buffer *buffer, size_t middle)
{
    struct text all = buffer_text(buffer);
    return text_equal((struct text){all.data, middle},
                      (struct text){all.data + middle, all.size - middle});
}

bool key_parts_agree(const struct key_style *style, struct key_part a, struct key_part b,
                     bool by_value, struct buffer *scratch)
{
    if (text_equal(a.text, b.text))
        return true;
    scratch->size = 0;
    bool valid = key_append_part(scratch, style, 0, a);
    size_t middle = scratch->size;
    if (valid && key_append_part(scratch, style, 0, b) && halves_equal(scratch, middle))
        return true;
    if (!by_value)
        return false;
    scratch->size = 0;
    number_append_value(scratch, a.text);
    middle = scratch->size;
    number_append_value(scratch, b.text);
    return halves_equal(scratch, middle);
}

unsigned key_roles(const struct key_style *style, const struct row_key *key, struct text name)
{
    unsigned roles = 0;
    if (bytes_equal(key->text, name))
        roles = ROLE_EXACT | (key->bare || style->parts > 1 ? ROLE_VALUE : 0);
    struct text notes = key->notes;
    for (struct key_note note; note_next(&notes, &note);)
        if (note_is_name(&note) && text_equal(note.text, name))
            roles |= note.kind == NOTE_NAME ? ROLE_EXACT : ROLE_VALUE;
    return roles;
}
