/* Writes a layer's directory and the sections that it lists (proto/image/rows/layout.h). */
#pragma once

#include "daemon/base/memory.h"
#include "proto/image/rows/layout.h"

/* Its entry has the section's size. Without `data` it is zeros. */
struct listed_section {
    bool is_wanted;
    struct section_entry entry;
    const char *data;
};

/* Appends to the layer at `*end`, and fills in the header's directory and features. */
bool directory_write(struct region *layer, size_t *end, struct row_header *header,
                     const struct listed_section *sections, size_t count, struct error *err);
