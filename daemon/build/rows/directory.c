#include "daemon/build/rows/directory.h"

static bool append(struct region *layer, size_t *end, struct row_section *section, size_t alignment,
                   const char *data, struct error *err)
{
    section->offset = align_up(*end, alignment);
    if (!region_reserve(layer, section->offset + section->size, err))
        return false;
    memset(layer->data + *end, 0, section->offset - *end + (data ? 0 : section->size));
    if (data)
        memcpy(layer->data + section->offset, data, section->size);
    *end = section->offset + section->size;
    return true;
}

bool directory_write(struct region *layer, size_t *end, struct row_header *header,
                     const struct listed_section *sections, size_t count, struct error *err)
{
    for (size_t i = 0; i < count; i++)
        header->directory.size += sections[i].is_wanted ? sizeof(struct section_entry) : 0;
    if (header->directory.size &&
        !append(layer, end, &header->directory, SECTION_ALIGNMENT, NULL, err))
        return false;
    for (size_t i = 0, number = 0; i < count; i++) {
        struct section_entry entry = sections[i].entry;
        if (!sections[i].is_wanted)
            continue;
        /* One of these holds buckets. */
        size_t alignment = entry.feature == FEATURE_MATCHING ? CACHE_LINE : SECTION_ALIGNMENT;
        if (!append(layer, end, &entry.section, alignment, sections[i].data, err))
            return false;
        ((struct section_entry *)(layer->data + header->directory.offset))[number++] = entry;
        header->features |= entry.feature;
    }
    return true;
}
