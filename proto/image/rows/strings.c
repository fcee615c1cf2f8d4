#include "proto/image/rows/strings.h"

#include "proto/image/rows/checked.h"

uint32_t rows_sort_out_strings(const struct image *image, row_id row, bool *has_strings,
                               uint32_t *others)
{
    uint32_t count = 0;
    const struct row_layout *layer = image->ops->next == rows_next ? row_layer(image, row) : NULL;
    if (!layer || layer->header->flags & IMAGE_COLLECTED) {
        for (; count < image->column_count; count++)
            others[count] = count;
        return count;
    }
    const char *record = layer->base + row_offset(row);
    for (uint32_t column = 0; column < image->key_count; column++) {
        if (record_is_bare(record) || record_has_notes(record))
            others[count++] = column;
        else
            has_strings[column] = true;
    }
    const struct dictionary *dictionary = layer_dictionary(layer);
    struct cell_reader cells = cells_of(record_payload(record));
    uint32_t slots = image->column_count - image->key_count;
    for (struct cell_value value; count < image->column_count &&
                                  cells_next(&cells, dictionary, &value) && value.slot < slots;) {
        if (value.string)
            has_strings[image->key_count + value.slot] = true;
        else
            others[count++] = image->key_count + value.slot;
    }
    return count;
}
