/*
 * Opens a rows image, after checking its header and that its sections lie within it. The records
 * are not checked: whoever reads an image from a file verifies its checksum first.
 */
#include <stdlib.h>

#include "proto/image/rows/reverse.h"

static struct text section_bytes(const char *base, struct row_section section)
{
    return (struct text){base + section.offset, section.size};
}

static bool take_name(struct text *names, struct text *name)
{
    uint32_t size;
    if (names->size < sizeof size)
        return false;
    memcpy(&size, names->data, sizeof size);
    if (names->size - sizeof size < size)
        return false;
    *name = (struct text){names->data + sizeof size, size};
    *names = (struct text){name->data + size, names->size - sizeof size - size};
    return true;
}

struct row_layout row_layout_at(const char *base)
{
    const struct row_header *header = (const struct row_header *)base;
    struct row_layout layout = {
        .base = base,
        .header = header,
        .index = {.buckets = (struct index_bucket *)(base + header->buckets.offset),
                  .count = header->buckets.size / sizeof(struct index_bucket),
                  .seed = header->seed,
                  .wide = index_is_wide(header->records.offset + header->records.size)},
        .dictionary = dictionary_at(base + header->dictionary.offset,
                                    header->column_count - header->key_count),
        .style = {.parts = header->key_count,
                  .integer = header->flags & IMAGE_INTEGER_KEYS,
                  .ignore_case = header->flags & IMAGE_IGNORE_CASE},
    };
    struct text names = section_bytes(base, header->names);
    take_name(&names, &layout.style.separator);
    return layout;
}

/* Sections follow one another; `end` is where the one before ended. */
static bool section_fits(struct row_section section, size_t alignment, size_t image_size,
                         uint64_t *end)
{
    if (section.offset < *end || section.offset > image_size || section.offset % alignment ||
        section.size > image_size - section.offset)
        return false;
    *end = section.offset + section.size;
    return true;
}

static bool dictionary_fits(struct text section, uint64_t slots)
{
    uint64_t words = section.size / sizeof(uint32_t);
    return slots < words && ((const uint32_t *)section.data)[slots] < words - slots;
}

static bool names_fit(struct text section, uint32_t columns)
{
    struct text name;
    for (uint64_t i = 0; i <= columns; i++)
        if (!take_name(&section, &name))
            return false;
    return section.size == 0;
}

static bool sections_fit(struct text bytes)
{
    const struct row_header *header = (const struct row_header *)bytes.data;
    uint64_t end = sizeof *header;
    return section_fits(header->records, 1, bytes.size, &end) &&
           section_fits(header->buckets, CACHE_LINE, bytes.size, &end) &&
           section_fits(header->dictionary, sizeof(uint32_t), bytes.size, &end) &&
           section_fits(header->names, 1, bytes.size, &end) &&
           section_fits(header->reverse, sizeof(struct sort_pair), bytes.size, &end) &&
           header->rows <= header->records.size &&
           header->buckets.size >= sizeof(struct index_bucket) && header->key_count > 0 &&
           header->key_count <= header->column_count &&
           (header->value_column < header->column_count || header->value_column == NO_COLUMN) &&
           dictionary_fits(section_bytes(bytes.data, header->dictionary),
                           header->column_count - header->key_count) &&
           names_fit(section_bytes(bytes.data, header->names), header->column_count);
}

static bool check_image(struct text bytes, struct error *err)
{
    const struct row_header *header = (const struct row_header *)bytes.data;
    if (bytes.size < sizeof *header || (uintptr_t)bytes.data % CACHE_LINE ||
        memcmp(header->magic, ROW_IMAGE_MAGIC, sizeof header->magic) != 0)
        return error_set(err, ERROR_BAD_DATA, "it is not a table's image");
    if (header->format != ROW_IMAGE_FORMAT)
        return error_set(err, ERROR_BAD_DATA, "the image has format %u, and this release reads %d",
                         header->format, ROW_IMAGE_FORMAT);
    return sections_fit(bytes) || error_set(err, ERROR_BAD_DATA, "the image is cut or damaged");
}

static row_id next_row(const struct image *image, struct row_cursor *cursor)
{
    const struct row_layout *layout = row_layout_of(image);
    struct row_section records = layout->header->records;
    if (cursor->position[0] >= records.size)
        return NO_ROW;
    const char *start = layout->base + records.offset + cursor->position[0];
    cursor->position[0] += (uint64_t)(record_at(start).end - start);
    return (row_id)(start - layout->base);
}

static void close_image(struct image *image)
{
    free(image);
}

static const struct image_ops row_ops = {
    .find = rows_find,
    .find_parts = rows_find_parts,
    .next = next_row,
    .write_key = rows_write_key,
    .write_cell = rows_write_cell,
    .write_answer = rows_write_answer,
    .reverse_find = rows_reverse_find,
    .reverse_row = rows_reverse_row,
    .close = close_image,
};

struct image *row_image_open(struct text bytes, struct error *err)
{
    if (!check_image(bytes, err))
        return NULL;
    const struct row_header *header = (const struct row_header *)bytes.data;
    struct row_image *opened =
        allocate(sizeof *opened + header->column_count * sizeof opened->names[0], err);
    if (!opened)
        return NULL;
    opened->layout = row_layout_at(bytes.data);
    opened->view = (struct image){
        .ops = &row_ops,
        .rows = header->rows,
        .column_names = opened->names,
        .column_count = header->column_count,
        .key_count = header->key_count,
        .value_column = header->value_column,
        .reversible = header->flags & IMAGE_REVERSIBLE,
    };
    struct text names = section_bytes(bytes.data, header->names);
    take_name(&names, &opened->view.key_separator);
    for (uint32_t column = 0; column < header->column_count; column++)
        take_name(&names, &opened->names[column]);

    uint64_t reach = header->rows ? (header->records.size - 1) / header->rows : 0;
    opened->row_reach = reach < CACHE_LINE ? (uint32_t)reach : CACHE_LINE;
    return &opened->view;
}
