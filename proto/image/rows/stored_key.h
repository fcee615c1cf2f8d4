/*
 * The forms in which a packed layer stores a key that has no notes. It may be packed, by the keys'
 * codec. And under `ignore_case` it is stored once, as the file spells it: what is looked up is its
 * case folding. A key with notes is always stored as it is looked up.
 */
#pragma once

#include "proto/image/rows/checked.h"
#include "proto/names.h"

struct key_form {
    const struct codec *codec; /* or NULL */
    bool spelled;
};

ALWAYS_INLINE struct key_form layer_key_form(const struct row_layout *layer)
{
    uint32_t features = layer->header->features;
    return (struct key_form){features & FEATURE_CODECS
                                 ? dictionary_codec(layer_dictionary(layer), KEY_CODEC, false)
                                 : NULL,
                             features & FEATURE_SPELLED_KEYS};
}

/* The key of the record at `at`, decoded but not folded. It lies in the layer or in `room`. */
ALWAYS_INLINE struct text stored_key(struct key_form form, const char *at, char room[PIECE_ROOM])
{
    struct text key = record_key(at);
    if (!form.codec || UNLIKELY(record_has_notes(at)))
        return key;
    return text_between(room, codec_take_piece(form.codec, &key, room));
}

/* `key` is in the form that is looked up. */
ALWAYS_INLINE bool stored_key_equals(struct key_form form, const char *at, struct text key)
{
    char room[PIECE_ROOM];
    struct text stored = stored_key(form, at, room);
    return bytes_equal(stored, key) ||
           (form.spelled && !record_has_notes(at) && name_folds_to(stored, key));
}

/* A record's key, good for its spelling and its parts. Without notes, `text` may not be folded. */
ALWAYS_INLINE struct row_key layer_spelled_key(const struct row_layout *layer, uint64_t offset,
                                               char room[PIECE_ROOM])
{
    struct row_key key = record_at(layer->base + offset).key;
    key.text = stored_key(layer_key_form(layer), layer->base + offset, room);
    return key;
}

ALWAYS_INLINE struct row_key rows_spelled_key(const struct image *image, row_id row,
                                              char room[PIECE_ROOM])
{
    return layer_spelled_key(row_layer(image, row), row_offset(row), room);
}
