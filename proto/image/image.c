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
