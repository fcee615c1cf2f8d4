#include "daemon/build/pack/packer.h"

#include "daemon/build/rows/encode.h"

/*
 * A size comes before its bytes but is known only after them. So they are written as if it took one
 * byte, which it mostly does, and are moved otherwise. Returns their new end.
 */
ALWAYS_INLINE char *put_head(char *start, char *end, const char *head, const char *head_end)
{
    size_t extra = (size_t)(head_end - head) - 1;
    if (UNLIKELY(extra)) {
        memmove(start + 1 + extra, start + 1, (size_t)(end - start) - 1);
        memcpy(start + 1, head + 1, extra);
    }
    *start = *head;
    return end + extra;
}

ALWAYS_INLINE char *put_varint_head(char *start, char *end, unsigned shift, unsigned flags)
{
    char head[VARINT_MAX];
    return put_head(start, end, head, varint_put(head, (size_t)(end - start - 1) << shift | flags));
}

/* NULL if the key has to stay as it is, with its notes. */
ALWAYS_INLINE char *put_key_without_notes(struct pack_plan *plan, const struct row_key *key,
                                          char *at)
{
    struct text text = key->text;
    if (UNLIKELY(key->notes.size || plan->spelled_keys) && !pack_plan_key_text(plan, key, &text))
        return NULL;
    const struct codec *codec = dictionary_codec(&plan->encoders.view, KEY_CODEC, false);
    char *end =
        codec ? encoders_pack(&plan->encoders, KEY_CODEC, text, at + 1) : bytes_put(at + 1, text);
    if (!end || (codec && (size_t)(end - at) - 1 > codec_piece_size(codec)))
        return NULL;
    return put_varint_head(at, end, 2, (unsigned)key->bare << 1);
}

ALWAYS_INLINE char *put_row(const struct pack_plan *plan, struct payload row, char *start)
{
    struct cell_reader cells = cells_of(row);
    struct cell_value value;
    char *at = start + 1;
    for (uint32_t next_slot = 0; cells_take(&cells, &value); next_slot = value.slot + 1) {
        if (value.slot != next_slot)
            at = cell_put_gap(at, value.slot - next_slot);
        uint32_t code = pack_plan_code(plan, &value);
        if (code != NO_CODE) {
            at = cell_put_code(at, code);
            continue;
        }
        uint32_t number = FIRST_SLOT_CODEC + value.slot;
        char *text = at + !row.lone_string;
        char *end = dictionary_codec(&plan->encoders.view, number, value.string)
                        ? encoders_pack(&plan->encoders, number, value.text, text)
                        : bytes_put(text, value.text);
        char head[1 + VARINT_MAX];
        if (!end)
            at = cell_put_text(cell_put_gap(at, 0), &value);
        else if (row.lone_string)
            return put_varint_head(start, end, 1, 1);
        else
            at = put_head(at, end, head, cell_put_head(head, (size_t)(end - text), value.string));
    }
    return put_varint_head(start, at, 1, 0);
}

static char *put_collected_rows(const struct pack_plan *plan, struct payload rows, char *start)
{
    char *at = start + 1;
    for (struct payload row; payload_next(&rows, &row);)
        at = put_row(plan, row, at);
    return put_varint_head(start, at, 1, 0);
}

bool record_pack(struct pack_plan *plan, const struct record *record, struct region *out,
                 size_t *end, struct error *err)
{
    const struct row_key *key = &record->key;
    /* The most that a cell grows is from two bytes to five, as a lone string that is not packed. */
    size_t most = *end + key->text.size + key->notes.size + 3 * record->payload.bytes.size +
                  4 * VARINT_MAX + PACKING_SLACK;
    if (UNLIKELY(most > out->capacity) && !region_reserve(out, most, err))
        return false;
    char *start = out->data + *end;
    char *at = put_key_without_notes(plan, key, start);
    bool has_notes = !at;
    if (UNLIKELY(has_notes))
        at = bytes_put(varint_put(start, key->text.size << 2 | (size_t)key->bare << 1 | 1),
                       key->text);
    at = plan->collected ? put_collected_rows(plan, record->payload, at)
                         : put_row(plan, record->payload, at);
    if (UNLIKELY(has_notes))
        at = bytes_put(varint_put(at, key->notes.size), key->notes);
    *end = (size_t)(at - out->data);
    return true;
}
