#include "daemon/build/rows/key_maker.h"

#include "proto/image/match/written_time.h"
#include "proto/names.h"
#include "proto/number.h"

enum {
    /* A key with up to this many numbers like 001 or 1.0 is found by every mix of their spellings
     * and values. One with more is found only by all spellings or all values. */
    MOST_MIXED_PARTS = 4,
    /* So that a file cannot make one row slow by spelling its number in ever new ways. */
    MOST_NOTES = 256,
};

/* Only such a key may have other names. Any other kind has one form for all its spellings. */
static bool is_untyped(const struct key_style *style)
{
    return !style->integer && style->matching.reach == REACH_ITSELF;
}

/* Whether it is a bare number that is spelled otherwise than its value, as 001 and 1.0 are. */
static inline bool is_odd_number(struct key_maker *maker, struct key_part part)
{
    if (!part.bare || number_is_plain(part.text))
        return false;
    maker->value.size = 0;
    number_append_value(&maker->value, part.text);
    return !text_equal(buffer_text(&maker->value), part.text);
}

/* Bit N of `by_value` puts the Nth odd number by its value; after 32, the bits are used again. */
static void add_alias(struct key_maker *maker, const struct key_style *style,
                      const struct key_part *parts, struct text key, uint32_t by_value)
{
    maker->name.size = 0;
    for (uint32_t position = 0, odd = 0; position < key_named_parts(style); position++) {
        struct key_part part = parts[position];
        if (is_odd_number(maker, part) && by_value >> (odd++ % 32) & 1)
            part.text = buffer_text(&maker->value);
        key_append_part(&maker->name, style, position, part);
    }
    size_t named_size = key_split_range(style, key, (struct text[2]){0}).size;
    buffer_append(&maker->name, key.data + named_size, key.size - named_size);
    note_append(&maker->notes, NOTE_ALIAS, buffer_text(&maker->name));
}

static void add_aliases(struct key_maker *maker, const struct key_style *style,
                        const struct key_part *parts, struct text key)
{
    uint32_t odd = 0;
    for (uint32_t position = 0; position < key_named_parts(style); position++)
        odd += is_odd_number(maker, parts[position]);
    if (odd > MOST_MIXED_PARTS) {
        add_alias(maker, style, parts, key, UINT32_MAX);
        return;
    }
    for (uint32_t by_value = 1; by_value < 1U << odd; by_value++)
        add_alias(maker, style, parts, key, by_value);
}

/* A quick test that passes most composite keys: no part but the last has the separator's start. */
static bool plainly_splits_into(const struct key_style *style, const struct row_key *joined,
                                const struct key_part *parts)
{
    if (style->matching.range_parts || !style->separator.size)
        return false;
    bool fits = parts[style->parts - 1].bare == joined->bare;
    for (const struct key_part *part = parts; part < parts + style->parts - 1; part++)
        fits &= part->bare == joined->bare &&
                !memchr(part->text.data, style->separator.data[0], part->text.size);
    return fits;
}

static bool splits_into(const struct key_style *style, const struct row_key *joined,
                        const struct key_part *parts)
{
    if (plainly_splits_into(style, joined, parts))
        return true;
    struct key_parts split = key_parts_of(style, joined);
    for (uint32_t position = 0; position < style->parts; position++) {
        struct key_part part = key_parts_take(&split);
        if (part.text.size != parts[position].text.size || part.bare != parts[position].bare)
            return false;
    }
    return true;
}

static void add_part_sizes(struct key_maker *maker, const struct key_style *style,
                           const struct key_part *parts)
{
    maker->name.size = 0;
    for (uint32_t position = 0; position < style->parts; position++)
        varint_append(&maker->name, parts[position].text.size << 1 | parts[position].bare);
    note_append(&maker->notes, NOTE_PARTS, buffer_text(&maker->name));
}

static bool refuse_part(const struct key_style *style, struct text text, struct error *err)
{
    struct ip_prefix prefix;
    char network[IP_TEXT_SIZE];
    if (style->matching.reach == REACH_IP && ip_prefix_read(text, &prefix)) {
        prefix.address &= ~ip_host_mask(prefix.length);
        return error_set(err, ERROR_BAD_ROW,
                         "the prefix %s has host bits set; write %s for the network, or the "
                         "address without a length",
                         QUOTED(text), QUOTED(ip_prefix_format(network, prefix)));
    }
    return error_set(err, ERROR_BAD_ROW,
                     "the key %s is not %s, as `key_type` demands; correct it, or set `key_type` "
                     "to \"text\"",
                     QUOTED(text),
                     style->integer                      ? "an integer"
                     : style->matching.reach == REACH_IP ? "an IP address or CIDR prefix"
                                                         : "a domain name");
}

static bool refuse_end(const struct match_rules *rules, const char *name, struct text end,
                       struct error *err)
{
    static const char *const expected[] = {
        [POINT_NUMBER] = "a number of at most 38 digits",
        [POINT_TIME] = "a date or time like 2026-03-01 or 2026-03-01T10:00:00Z",
        [POINT_IP] = "an IP address or its integer",
    };
    if (rules->type == POINT_NUMBER && memchr(end.data, ',', end.size))
        return error_set(err, ERROR_BAD_ROW,
                         "the range's `%s` is %s, whose comma could mark decimals or thousands; "
                         "write numbers like 1234.5",
                         name, QUOTED(end));
    const char *doubt = rules->type == POINT_TIME ? written_time_doubt(end) : NULL;
    if (doubt)
        return error_set(err, ERROR_BAD_ROW,
                         "the range's `%s` is %s, which could be %s; write dates like 2026-03-01",
                         name, QUOTED(end), doubt);
    return error_set(err, ERROR_BAD_ROW,
                     "the range's `%s` is %s, not %s; correct it, or the range's `type`", name,
                     QUOTED(end), expected[rules->type]);
}

static bool append_range(struct key_maker *maker, const struct key_style *style,
                         const struct key_part *parts, struct error *err)
{
    const struct match_rules *rules = &style->matching;
    struct text ends[] = {parts[0].text, rules->range_parts > 1 ? parts[1].text : TEXT("")};
    enum range_fault fault = key_append_range(&maker->text, style, ends);
    if (fault == RANGE_BAD_FROM || fault == RANGE_BAD_TO)
        return refuse_end(rules, fault == RANGE_BAD_TO ? "to" : "from", ends[fault == RANGE_BAD_TO],
                          err);
    return fault == RANGE_FINE ||
           error_set(err, ERROR_BAD_ROW, "the range from %s to %s %s", QUOTED(ends[0]),
                     QUOTED(ends[1]),
                     fault == RANGE_MIXED ? "mixes IPv4 and IPv6"
                                          : "is inverted: it ends before it starts");
}

/* A slash divides a key from its range's ends, so the date 2026/03/01 is kept as 2026-03-01. */
static void replace_separators(char *at, const char *end)
{
    for (; at < end; at++)
        *at = *at == RANGE_SEPARATOR ? '-' : *at;
}

/* The key as the file spells it. */
static struct row_key join(struct key_maker *maker, const struct key_style *style,
                           const struct key_part *parts)
{
    const bool has_times = style->matching.range_parts && style->matching.type == POINT_TIME;
    if (style->parts == 1 && !has_times)
        return (struct row_key){.text = parts->text, .bare = parts->bare};
    bool bare = true;
    maker->spelling.size = 0;
    for (uint32_t position = 0; position < style->parts; position++) {
        struct text separator = key_separator_before(style, position);
        char *at = buffer_reserve(&maker->spelling, separator.size + parts[position].text.size);
        if (!at)
            break;
        for (size_t i = 0; i < separator.size; i++)
            *at++ = separator.data[i];
        char *end = bytes_put(at, parts[position].text);
        if (has_times && position >= key_named_parts(style))
            replace_separators(at, end);
        maker->spelling.size = (size_t)(end - maker->spelling.data);
        bare &= parts[position].bare;
    }
    return (struct row_key){.text = buffer_text(&maker->spelling), .bare = bare};
}

/* Appends the form that is looked up, for a key whose parts have a type. */
static bool append_typed(struct key_maker *maker, const struct key_style *style,
                         const struct key_part *parts, struct error *err)
{
    const uint32_t named = key_named_parts(style);
    for (uint32_t position = 0; position < named; position++)
        if (!key_append_part(&maker->text, style, position, parts[position]))
            return maker->text.failed ? error_no_memory(err)
                                      : refuse_part(style, parts[position].text, err);
    return named == style->parts || append_range(maker, style, parts + named, err);
}

bool key_make(struct key_maker *maker, const struct key_style *style, const struct key_part *parts,
              struct row_key *key, struct error *err)
{
    maker->text.size = maker->notes.size = 0;
    struct row_key joined = join(maker, style, parts);
    struct text text = joined.text;
    if (!key_style_is_plain(style)) {
        if (is_untyped(style) && !style->matching.range_parts)
            name_append_folded(&maker->text, joined.text);
        else if (!append_typed(maker, style, parts, err))
            return false;
        text = buffer_text(&maker->text);
        if (!bytes_equal(joined.text, text))
            note_append(&maker->notes, NOTE_SPELLING, joined.text);
    }
    if (style->parts > 1 && !splits_into(style, &joined, parts))
        add_part_sizes(maker, style, parts);
    if (is_untyped(style))
        add_aliases(maker, style, parts, text);

    *key = (struct row_key){text, buffer_text(&maker->notes), joined.bare};
    if (maker->text.failed || maker->notes.failed || maker->spelling.failed || maker->name.failed ||
        maker->value.failed)
        return error_no_memory(err);
    return true;
}

void key_merge_start(struct key_maker *maker, struct row_key *key)
{
    maker->notes.size = 0;
    buffer_append_text(&maker->notes, key->notes);
    key->notes = buffer_text(&maker->notes);
}

static bool has_room_for_a_note(struct text notes)
{
    unsigned count = 0;
    for (struct key_note note; note_next(&notes, &note);)
        count++;
    return count < MOST_NOTES;
}

static void add_name(struct key_maker *maker, const struct key_style *style, struct row_key *key,
                     struct key_note name)
{
    unsigned role = name.kind == NOTE_NAME ? ROLE_EXACT : ROLE_VALUE;
    if (maker->notes.failed || key_roles(style, key, name.text) & role ||
        !has_room_for_a_note(key->notes))
        return;
    note_append(&maker->notes, name.kind, name.text);
    key->notes = buffer_text(&maker->notes);
}

void key_merge(struct key_maker *maker, const struct key_style *style, struct row_key *key,
               const struct row_key *other)
{
    if (!is_untyped(style))
        return;
    add_name(maker, style, key, (struct key_note){NOTE_NAME, other->text});
    if (other->bare)
        add_name(maker, style, key, (struct key_note){NOTE_ALIAS, other->text});
    struct text notes = other->notes;
    for (struct key_note note; note_next(&notes, &note);)
        if (note_is_name(&note))
            add_name(maker, style, key, note);
}

void key_maker_free(struct key_maker *maker)
{
    buffer_free(&maker->text);
    buffer_free(&maker->notes);
    buffer_free(&maker->spelling);
    buffer_free(&maker->name);
    buffer_free(&maker->value);
}
