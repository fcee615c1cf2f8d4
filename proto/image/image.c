#include "proto/image/image.h"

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
