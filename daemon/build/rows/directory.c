#include "daemon/build/rows/directory.h"

bool section_check_records(size_t end, struct error *err)
{
    return !(end >> OFFSET_BITS) ||
           error_set(err, ERROR_BAD_DATA, "the rows take more than 1 TiB; keep fewer `columns`");
}

bool section_append(struct region *layer, size_t *end, struct row_section *section,
                    size_t alignment, const void *data, struct error *err)
{
    section->offset = align_up(*end, alignment);
    size_t zeros_end = section->offset + (data ? 0 : section->size);
    /* On disk an index may be larger than memory, and new pages are zeros already. In memory they
     * are written all the same, since one that is read first may not become a huge page. */
    if (layer->folder && zeros_end > layer->capacity)
        zeros_end = layer->capacity;
    if (!region_reserve(layer, section->offset + section->size, err))
        return false;
    if (zeros_end > *end)
        memset(layer->data + *end, 0, zeros_end - *end);
    if (data)
        memcpy(layer->data + section->offset, data, section->size);
    *end = section->offset + section->size;
    return true;
}

static bool append_name(struct region *layer, size_t *end, struct text name, struct error *err)
{
    uint32_t size = (uint32_t)name.size;
    return section_append(layer, end, &(struct row_section){.size = sizeof size}, 1, &size, err) &&
           section_append(layer, end, &(struct row_section){.size = size}, 1, name.data, err);
}

bool section_write_dictionary(struct region *layer, size_t *end, struct row_header *header,
                              const struct dictionary_builder *dictionary, struct error *err)
{
    size_t start = *end;
    bool written =
        dictionary_write(dictionary, header->column_count - header->key_count, layer, end, err);
    header->dictionary = (struct row_section){start, *end - start};
    return written;
}

bool section_write_names(struct region *layer, size_t *end, struct row_header *header,
                         struct text separator, const struct text *columns, struct error *err)
{
    size_t start = *end;
    bool written = append_name(layer, end, separator, err);
    for (uint32_t column = 0; written && column < header->column_count; column++)
        written = append_name(layer, end, columns[column], err);
    header->names = (struct row_section){start, *end - start};
    return written;
}

bool directory_write(struct region *layer, size_t *end, struct row_header *header,
                     const struct listed_section *sections, size_t count, struct error *err)
{
    for (size_t i = 0; i < count; i++)
        header->directory.size += sections[i].is_wanted ? sizeof(struct section_entry) : 0;
    if (header->directory.size &&
        !section_append(layer, end, &header->directory, SECTION_ALIGNMENT, NULL, err))
        return false;
    for (size_t i = 0, number = 0; i < count; i++) {
        struct section_entry entry = sections[i].entry;
        if (!sections[i].is_wanted)
            continue;
        /* One of these holds buckets. */
        size_t alignment = entry.feature == FEATURE_MATCHING ? CACHE_LINE : SECTION_ALIGNMENT;
        if (!section_append(layer, end, &entry.section, alignment, sections[i].data, err))
            return false;
        ((struct section_entry *)(layer->data + header->directory.offset))[number++] = entry;
        header->features |= entry.feature;
    }
    return true;
}
