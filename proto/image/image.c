#include "proto/image/image.h"

#include "proto/json_scan.h"
#include "proto/names.h"

uint32_t image_column(const struct image *image, struct text name)
{
    for (uint32_t column = 0; column < image->column_count; column++)
        if (text_equal(image->column_names[column], name))
            return column;
    uint32_t found = NO_COLUMN;
    for (uint32_t column = 0; column < image->column_count; column++) {
        if (!name_matches_loosely(image->column_names[column], name))
            continue;
        if (found != NO_COLUMN)
            return NO_COLUMN;
        found = column;
    }
    return found;
}

bool image_check_intact(const struct image *image, struct error *err)
{
    for (size_t i = 0; i < image->layer_count; i++)
        if (atomic_load_explicit(&image->layers[i]->damaged, memory_order_relaxed))
            return error_set(err, ERROR_DISK,
                             "a file of this version in the state directory is damaged");
    return true;
}

enum value_type image_json_type(struct text json)
{
    switch (json.size ? json.data[0] : 'n') {
    case 'n':
        return VALUE_NULL;
    case 't':
    case 'f':
        return VALUE_BOOLEAN;
    case '[':
    case '{':
        return VALUE_NESTED;
    default:
        return VALUE_NUMBER;
    }
}

struct typed_cell image_cell_of_json(struct buffer *json)
{
    size_t size = json->size;
    if (json->failed)
        return (struct typed_cell){VALUE_ABSENT, TEXT("")};
    if (size < 2 || json->data[0] != '"')
        return (struct typed_cell){image_json_type(buffer_text(json)), buffer_text(json)};
    if (!memchr(json->data, '\\', size))
        return (struct typed_cell){VALUE_STRING, {json->data + 1, size - 2}};
    /* With this room, the buffer does not move while the text is appended to it. The scan fails
     * only if the layer is damaged. */
    struct scanned string;
    if (buffer_reserve(json, size)) {
        struct scanner scanner = scanner_over(buffer_text(json));
        if (scan_value(&scanner, &string) == SCAN_OK)
            scanned_append_text(json, &string);
    }
    return (struct typed_cell){VALUE_STRING, {json->data + size, json->size - size}};
}

struct typed_cell image_read_written_cell(const struct image *image, row_id row, uint32_t column,
                                          struct cell_cursor *cursor, struct buffer *scratch)
{
    scratch->size = 0;
    if (!image->ops->write_cell(image, row, column, cursor, scratch))
        return (struct typed_cell){VALUE_ABSENT, TEXT("")};
    return image_cell_of_json(scratch);
}
