#include "proto/image/rows/key.h"

#include "proto/image/match/domain.h"
#include "proto/names.h"
#include "proto/number.h"

static void append_text(struct buffer *out, const struct key_style *style, struct text text)
{
    if (style->ignore_case)
        name_append_folded(out, text);
    else
        buffer_append_text(out, text);
}

static bool append_network(struct buffer *out, struct text text)
{
    struct ip_prefix prefix;
    char room[IP_TEXT_SIZE];
    if (!ip_prefix_read(text, &prefix) || prefix.address & ip_host_mask(prefix.length))
        return false;
    buffer_append_text(out, ip_prefix_format(room, prefix));
    return true;
}

static bool append_single(struct buffer *out, const struct key_style *style, struct text text)
{
    if (style->matching.reach == REACH_IP)
        return append_network(out, text);
    if (style->matching.reach == REACH_DOMAIN)
        return domain_append(out, text);
    append_text(out, style, text);
    return true;
}

bool key_append_part(struct buffer *out, const struct key_style *style, uint32_t position,
                     struct key_part part)
{
    if (position > 0)
        append_text(out, style, style->separator);
    if (style->integer && (part.text.size || key_named_parts(style) == 1))
        return number_append_integer(out, part.text, part.bare);
    return append_single(out, style, part.text);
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

bool key_append_named(struct buffer *out, const struct key_style *style, struct text asked)
{
    uint32_t parts = key_named_parts(style);
    struct text separator = style->separator;
    bool splittable = separator.size && (separator.data[0] < '0' || separator.data[0] > '9');
    if (!style->integer || (parts > 1 && !splittable))
        return append_single(out, style, asked);
    for (uint32_t position = 0; position < parts; position++) {
        uint32_t later = parts - position - 1;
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

enum range_fault key_append_range(struct buffer *out, const struct key_style *style,
                                  const struct text *ends)
{
    const struct match_rules *rules = &style->matching;
    size_t start = out->size;
    buffer_append_text(out, key_separator_before(style, key_named_parts(style)));
    enum range_fault fault = range_read(rules, ends[0], rules->range_parts > 1 ? ends[1] : TEXT(""),
                                        &(struct span){0}, out);
    /* The empty name is kept for what is no key. */
    if (out->size == start)
        buffer_append_text(out, TEXT("-infinity"));
    return fault;
}

/* Takes `count` ends of a range off the end of a key. */
static struct text take_ends(struct text key, uint32_t count, struct text *ends)
{
    while (count--) {
        const char *separator = key.size ? memrchr(key.data, RANGE_SEPARATOR, key.size) : NULL;
        ends[count] = separator ? text_between(separator + 1, key.data + key.size) : key;
        key.size = separator ? (size_t)(separator - key.data) : 0;
    }
    return key;
}

struct text key_split_range(const struct key_style *style, struct text key, struct text ends[2])
{
    ends[0] = ends[1] = TEXT("");
    return take_ends(key, style->matching.range_parts, ends);
}

bool key_append_asked(struct buffer *out, const struct key_style *style, struct text asked)
{
    if (!style->matching.range_parts)
        return key_append_named(out, style, asked);
    struct text ends[2];
    struct text named = key_split_range(style, asked, ends);
    return (key_named_parts(style) ? key_append_named(out, style, named) : !named.size) &&
           key_append_range(out, style, ends) == RANGE_FINE;
}

struct key_parts key_parts_of(const struct key_style *style, const struct row_key *key)
{
    struct text sizes = {0};
    note_find(key->notes, NOTE_PARTS, &sizes);
    return (struct key_parts){style, key_spelling(key), sizes.data, style->parts, key->bare};
}

/* The last named part may hold any separator, so it ends where the range begins. */
static struct text take_before_range(struct text *rest, uint32_t ends)
{
    struct text part = take_ends(*rest, ends, (struct text[2]){0});
    const char *end = rest->data + rest->size;
    *rest = text_between(part.size < rest->size ? part.data + part.size + 1 : end, end);
    return part;
}

struct key_part key_parts_take(struct key_parts *parts)
{
    const struct key_style *style = parts->style;
    parts->left--;
    if (parts->sizes) {
        uint64_t head = varint_take(&parts->sizes);
        struct text text = bytes_take(&parts->rest.data, head >> 1);
        if (parts->left)
            parts->rest.data += key_separator_before(style, style->parts - parts->left).size;
        return (struct key_part){text, head & 1};
    }
    struct text text = !parts->left ? parts->rest
                       : parts->left > style->matching.range_parts
                           ? take_until(&parts->rest, style->separator, 0)
                           : take_before_range(&parts->rest, parts->left);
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
