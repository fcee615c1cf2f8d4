#include "daemon/build/rows/key_maker.h"

#include "proto/number.h"

enum {
    /* A key with up to this many numbers like 001 or 1.0 is found by every mix of their spellings
     * and values. One with more is found only by all spellings or all values. */
    MOST_MIXED_PARTS = 4,
    /* So that a file cannot make one row slow by spelling its number in ever new ways. */
    MOST_NOTES = 256,
};

/* Whether it is a bare number that is spelled otherwise than its value, as 001 and 1.0 are. */
static bool is_odd_number(struct key_maker *maker, struct key_part part)
{
    if (!part.bare || number_is_plain(part.text))
        return false;
    maker->value.size = 0;
    number_append_value(&maker->value, part.text);
    return !text_equal(buffer_text(&maker->value), part.text);
}

/* Bit N of `by_value` puts the Nth odd number by its value; after 32, the bits are used again. */
static void add_alias(struct key_maker *maker, const struct key_style *style,
                      const struct key_part *parts, uint32_t by_value)
{
    maker->name.size = 0;
    for (uint32_t position = 0, odd = 0; position < style->parts; position++) {
        struct key_part part = parts[position];
        if (is_odd_number(maker, part) && by_value >> (odd++ % 32) & 1)
            part.text = buffer_text(&maker->value);
        key_append_part(&maker->name, style, position, part);
    }
    note_append(&maker->notes, NOTE_ALIAS, buffer_text(&maker->name));
}

static void add_aliases(struct key_maker *maker, const struct key_style *style,
                        const struct key_part *parts)
{
    uint32_t odd = 0;
    for (uint32_t position = 0; position < style->parts; position++)
        odd += is_odd_number(maker, parts[position]);
    if (odd > MOST_MIXED_PARTS) {
        add_alias(maker, style, parts, UINT32_MAX);
        return;
    }
    for (uint32_t by_value = 1; by_value < 1U << odd; by_value++)
        add_alias(maker, style, parts, by_value);
}

static bool splits_into(const struct key_style *style, const struct row_key *joined,
                        const struct key_part *parts)
{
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

bool key_make(struct key_maker *maker, const struct key_style *style, const struct key_part *parts,
              struct row_key *key, struct error *err)
{
    maker->text.size = maker->notes.size = maker->spelling.size = 0;
    bool bare = true;
    for (uint32_t position = 0; position < style->parts; position++) {
        if (!key_append_part(&maker->text, style, position, parts[position]))
            return error_set(err, ERROR_BAD_ROW,
                             "the key %s is not an integer, as `key_type` demands; correct it, or "
                             "set `key_type` to \"text\"",
                             QUOTED(parts[position].text));
        if (position > 0)
            buffer_append_text(&maker->spelling, style->separator);
        buffer_append_text(&maker->spelling, parts[position].text);
        bare &= parts[position].bare;
    }

    struct row_key joined = {.text = buffer_text(&maker->spelling), .bare = bare};
    if (!text_equal(joined.text, buffer_text(&maker->text)))
        note_append(&maker->notes, NOTE_SPELLING, joined.text);
    if (!splits_into(style, &joined, parts))
        add_part_sizes(maker, style, parts);
    if (!style->integer)
        add_aliases(maker, style, parts);

    *key = (struct row_key){buffer_text(&maker->text), buffer_text(&maker->notes), bare};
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
    if (style->integer)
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
