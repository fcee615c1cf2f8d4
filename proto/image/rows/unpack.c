/* Gives a stored record in its plain form, in which builds compare and copy it. */
#include "proto/image/rows/stack.h"

/* Appends the payload with its size in front. */
static void append_plain_row(struct buffer *out, struct payload payload,
                             const struct dictionary *dictionary)
{
    size_t start = out->size;
    struct cell_reader cells = cells_of(payload);
    struct cell_value value;
    buffer_append_byte(out, 0);
    for (uint32_t next_slot = 0; cells_next(&cells, dictionary, &value);
         next_slot = value.slot + 1) {
        char *at = buffer_reserve(out, value.text.size + CELL_OVERHEAD);
        if (!at || out->failed)
            return;
        if (value.slot == 0 && value.string && cells.at == cells.end) {
            out->size = (size_t)(payload_put_lone_string(at - 1, value.text) - out->data);
            return;
        }
        if (value.slot != next_slot)
            at = cell_put_gap(at, value.slot - next_slot);
        out->size = (size_t)(cell_put_text(at, &value) - out->data);
    }
    if (buffer_reserve(out, VARINT_MAX) && !out->failed)
        out->size = (size_t)(payload_close(out->data + start, out->data + out->size) - out->data);
}

struct record rows_unpack(const struct image *image, row_id row, struct buffer *scratch)
{
    const struct row_layout *layer = row_layer(image, row);
    struct record record = record_at(layer->base + row_offset(row));
    if (record.payload.lone_string)
        return record;
    scratch->size = 0;
    if (layer->header->flags & IMAGE_COLLECTED) {
        for (struct payload payload; payload_next(&record.payload, &payload);)
            append_plain_row(scratch, payload, &layer->dictionary);
        record.payload.bytes = scratch->failed ? TEXT("") : buffer_text(scratch);
        return record;
    }
    append_plain_row(scratch, record.payload, &layer->dictionary);
    const char *at = scratch->failed ? "" : scratch->data;
    record.payload = payload_take(&at);
    return record;
}

struct text rows_unpack_key(const struct image *image, row_id row, struct buffer *scratch)
{
    (void)scratch;
    return record_key(row_layer(image, row)->base + row_offset(row));
}
