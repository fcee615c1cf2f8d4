/* Gives a stored record in its plain form, in which builds compare and copy it. */
#include "proto/image/rows/stack.h"
#include "proto/image/rows/stored_key.h"

/* Appends a packed cell. Its size is known only at its end, and a long one's moves its text. */
static void append_decoded_cell(struct buffer *out, const struct codec *codec,
                                struct cell_value value)
{
    size_t start = out->size;
    buffer_append_byte(out, 0);
    codec_append(out, codec, value.text);
    if (!buffer_reserve(out, VARINT_MAX) || out->failed)
        return;
    char head[1 + VARINT_MAX];
    size_t size = out->size - start - 1;
    size_t head_size = (size_t)(cell_put_head(head, size, value.string) - head);
    if (head_size > 1)
        memmove(out->data + start + head_size, out->data + start + 1, size);
    cell_put_head(out->data + start, size, value.string);
    out->size += head_size - 1;
}

/* Appends the bytes of a row's plain payload, and says whether they are a lone string. */
ALWAYS_INLINE bool append_plain_row(struct buffer *out, struct payload payload,
                                    const struct dictionary *dictionary)
{
    struct cell_reader cells = cells_of(payload);
    struct cell_value value;
    for (uint32_t next_slot = 0; cells_next(&cells, dictionary, &value);
         next_slot = value.slot + 1) {
        const struct codec *codec = cells_codec(&cells, dictionary, &value);
        if (value.slot == 0 && value.string && cells.at == cells.end) {
            if (codec)
                codec_append(out, codec, value.text);
            else
                buffer_append_text(out, value.text);
            return true;
        }
        char *at = buffer_reserve(out, value.text.size + CELL_OVERHEAD);
        if (!at)
            break;
        if (value.slot != next_slot)
            at = cell_put_gap(at, value.slot - next_slot);
        out->size = (size_t)((codec ? at : cell_put_text(at, &value)) - out->data);
        if (codec)
            append_decoded_cell(out, codec, value);
    }
    return false;
}

static void append_collected_rows(struct buffer *out, struct payload collected,
                                  const struct dictionary *dictionary)
{
    for (struct payload payload; payload_next(&collected, &payload);) {
        size_t start = out->size;
        buffer_append_byte(out, 0);
        bool lone_string = append_plain_row(out, payload, dictionary);
        if (!buffer_reserve(out, VARINT_MAX) || out->failed)
            return;
        out->size = (size_t)(payload_close(out->data + start, out->data + out->size) - out->data);
        out->data[start] = (char)(out->data[start] | lone_string);
    }
}

/* Appends a stored spelling's folding and then its note, if it needs one. Returns the key's size.
 */
static size_t append_folded_key(struct buffer *out, struct key_form form, const char *at)
{
    char room[PIECE_ROOM];
    struct text spelling = stored_key(form, at, room);
    name_append_folded(out, spelling);
    size_t size = out->size;
    if (!bytes_equal(buffer_text(out), spelling)) {
        varint_append(out, spelling.size << 3 | NOTE_SPELLING);
        buffer_append_text(out, spelling);
    }
    return size;
}

/* Starts `scratch` with the key and its notes, and gives the key's size. False if the record has
 * them in their plain form. */
ALWAYS_INLINE bool unpack_key(const struct row_layout *layer, const char *at,
                              struct buffer *scratch, size_t *size)
{
    scratch->size = 0;
    struct key_form form = layer_key_form(layer);
    if ((!form.codec && !form.spelled) || record_has_notes(at))
        return false;
    if (form.spelled) {
        *size = append_folded_key(scratch, form, at);
        return true;
    }
    char *room = buffer_reserve(scratch, PIECE_ROOM);
    *size = scratch->size = room ? stored_key(form, at, room).size : 0;
    return true;
}

static __attribute__((noinline)) bool
append_any_payload(struct buffer *out, const struct row_layout *layer, struct payload payload)
{
    if (!(layer->header->flags & IMAGE_COLLECTED))
        return append_plain_row(out, payload, layer_dictionary(layer));
    append_collected_rows(out, payload, layer_dictionary(layer));
    return false;
}

struct record rows_unpack(const struct image *image, row_id row, struct buffer *scratch)
{
    const struct row_layout *layer = row_layer(image, row);
    const char *at = layer->base + row_offset(row);
    struct record record = record_at(at);
    struct payload *payload = &record.payload;
    if (payload->lone_string && !layer->header->features)
        return record;

    size_t key_size = 0;
    bool key_moved = unpack_key(layer, at, scratch, &key_size);
    size_t start = scratch->size;
    const struct codec *codec = dictionary_codec(layer_dictionary(layer), FIRST_SLOT_CODEC, true);
    char *room;
    if (payload->lone_string && codec && payload->bytes.size <= PIECE_CODES &&
        (room = buffer_reserve(scratch, PIECE_ROOM)))
        scratch->size += (size_t)(codec_take_piece(codec, &payload->bytes, room) - room);
    else
        payload->lone_string = append_any_payload(scratch, layer, *payload);

    const char *data = buffer_text(scratch).data;
    payload->bytes = (struct text){data + start, scratch->failed ? 0 : scratch->size - start};
    if (key_moved) {
        record.key.text = (struct text){data, key_size};
        record.key.notes = (struct text){data + key_size, scratch->failed ? 0 : start - key_size};
    }
    return record;
}

struct text rows_unpack_key(const struct image *image, row_id row, struct buffer *scratch)
{
    const struct row_layout *layer = row_layer(image, row);
    const char *at = layer->base + row_offset(row);
    size_t size;
    if (!unpack_key(layer, at, scratch, &size))
        return record_key(at);
    return (struct text){buffer_text(scratch).data, size};
}
