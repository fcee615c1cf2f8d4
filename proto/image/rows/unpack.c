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
        char *at = buffer_reserve(out, value.text.size + CELL_OVERHEAD + VECTOR_SIZE);
        if (!at)
            break;
        if (value.slot != next_slot)
            at = cell_put_gap(at, value.slot - next_slot);
        if (!codec)
            at =
                cell_copy(cell_put_head(at, value.text.size, value.string), value.text, dictionary);
        out->size = (size_t)(at - out->data);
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

static __attribute__((noinline)) struct record unpack_any(const struct row_layout *layer,
                                                          const char *at, struct buffer *scratch)
{
    struct record record = record_at(at);
    size_t key_size = 0;
    bool key_moved = unpack_key(layer, at, scratch, &key_size);
    size_t start = scratch->size;
    if (layer->header->flags & IMAGE_COLLECTED)
        append_collected_rows(scratch, record.payload, layer_dictionary(layer));
    else
        record.payload.lone_string =
            append_plain_row(scratch, record.payload, layer_dictionary(layer));
    if (scratch->failed)
        return (struct record){{TEXT(""), TEXT(""), false}, {TEXT(""), false}, record.end};

    const char *data = buffer_text(scratch).data;
    record.payload.bytes = (struct text){data + start, scratch->size - start};
    if (key_moved) {
        record.key.text = (struct text){data, key_size};
        record.key.notes = (struct text){data + key_size, start - key_size};
    }
    return record;
}

ALWAYS_INLINE struct text decoded(const struct codec *codec, struct text text, char *room)
{
    return codec ? text_between(room, codec_take_piece(codec, &text, room)) : text;
}

/* A reload unpacks every row, so the commonest, a key and a short lone string, has its own path. */
struct record rows_unpack(const struct image *image, row_id row, struct buffer *scratch)
{
    const struct row_layout *layer = row_layer(image, row);
    const char *at = layer->base + row_offset(row);
    struct text key = record_key(at);
    const char *end = key.data + key.size;
    struct payload payload = payload_take(&end);
    uint32_t features = layer->header->features & ~FEATURE_MATCHING;
    if (!payload.lone_string || record_has_notes(at))
        return unpack_any(layer, at, scratch);
    if (features) {
        scratch->size = 0;
        if (features != FEATURE_CODECS || payload.bytes.size > PIECE_CODES ||
            !buffer_reserve(scratch, 2 * PIECE_ROOM))
            return unpack_any(layer, at, scratch);
        const struct dictionary *dictionary = layer_dictionary(layer);
        key = decoded(dictionary_codec(dictionary, KEY_CODEC, false), key, scratch->data);
        payload.bytes = decoded(dictionary_codec(dictionary, FIRST_SLOT_CODEC, true), payload.bytes,
                                scratch->data + PIECE_ROOM);
    }
    return (struct record){{key, {end, 0}, record_is_bare(at)}, payload, end};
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
