#include "daemon/build/pack/packer.h"

#include "daemon/build/rows/encode.h"

/* The first guess at how much text a record has in values that lose their codes. */
enum { USUAL_SPARE = 4096 };

struct row_packer {
    const struct pack_plan *plan;
    const struct dictionary *dictionary; /* of the source */
    size_t spare;                        /* the room that is left for such text */
};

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

/* The new code of the latest cell. If that is NO_CODE, `value` has its text. */
ALWAYS_INLINE uint32_t new_code(const struct row_packer *packer, const struct cell_reader *cells,
                                struct cell_value *value)
{
    if (cells->stored != STORED_AS_CODE)
        return pack_plan_code(packer->plan, value);
    const uint32_t *recoded = pack_plan_recoded(packer->plan, cells, packer->dictionary);
    if (recoded && *recoded)
        return *recoded - 1;
    /* This fails only in a damaged layer, and then so does the merge. */
    cells_resolve(cells, packer->dictionary, value);
    return NO_CODE;
}

/* This and its callers return NULL if the spare room runs out. */
ALWAYS_INLINE char *put_row(struct row_packer *packer, struct payload row, char *start)
{
    const struct pack_plan *plan = packer->plan;
    struct cell_reader cells = cells_of(row);
    struct cell_value value;
    char *at = start + 1;
    for (uint32_t next_slot = 0; cells_take(&cells, &value); next_slot = value.slot + 1) {
        if (value.slot != next_slot)
            at = cell_put_gap(at, value.slot - next_slot);
        uint32_t code = new_code(packer, &cells, &value);
        if (code != NO_CODE) {
            at = cell_put_code(at, code);
            continue;
        }
        if (cells.stored == STORED_AS_CODE) {
            if (__builtin_sub_overflow(packer->spare, value.text.size + CELL_OVERHEAD,
                                       &packer->spare))
                return NULL;
            row.lone_string = value.slot == 0 && value.string && cells.at == cells.end;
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

static char *put_collected_rows(struct row_packer *packer, struct payload rows, char *start)
{
    char *at = start + 1;
    for (struct payload row; at && payload_next(&rows, &row);)
        at = put_row(packer, row, at);
    return at ? put_varint_head(start, at, 1, 0) : NULL;
}

ALWAYS_INLINE char *put_record(struct pack_plan *plan, const struct merge_source_walk *walk,
                               size_t spare, char *start)
{
    const struct row_key *key = &walk->record.key;
    char *at = put_key_without_notes(plan, key, start);
    bool has_notes = !at;
    if (UNLIKELY(has_notes))
        at = bytes_put(varint_put(start, key->text.size << 2 | (size_t)key->bare << 1 | 1),
                       key->text);
    struct row_packer packer = {plan, walk->dictionary, spare};
    at = plan->collected ? put_collected_rows(&packer, walk->record.payload, at)
                         : put_row(&packer, walk->record.payload, at);
    return UNLIKELY(has_notes && at) ? bytes_put(varint_put(at, key->notes.size), key->notes) : at;
}

bool record_pack(struct pack_plan *plan, const struct merge_source_walk *walk, struct region *out,
                 size_t *end, struct error *err)
{
    const struct record *record = &walk->record;
    /* The most that a cell grows is from one byte to four, as a code. */
    size_t most = *end + record->key.text.size + record->key.notes.size +
                  4 * record->payload.bytes.size + 4 * VARINT_MAX + PACKING_SLACK;
    for (size_t spare = USUAL_SPARE;; spare *= 2) {
        if (UNLIKELY(most + spare > out->capacity) && !region_reserve(out, most + spare, err))
            return false;
        char *at = put_record(plan, walk, spare, out->data + *end);
        if (LIKELY(at)) {
            *end = (size_t)(at - out->data);
            return true;
        }
    }
}
