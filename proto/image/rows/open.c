/* Opening an image. Its checksum is the snapshot's business; here the frame is checked. */
#include "proto/image/image.h"

#include <stdlib.h>

#include "daemon/build/rows/pairs.h"
#include "proto/image/rows/layout.h"
#include "proto/names.h"

uint32_t image_column(const struct image *table, struct text name)
{
    for (uint32_t column = 0; column < table->column_count; column++)
        if (text_equal(table->column_names[column], name))
            return column;
    uint32_t found = NO_COLUMN;
    for (uint32_t column = 0; column < table->column_count; column++) {
        if (!name_matches_loosely(table->column_names[column], name))
            continue;
        if (found != NO_COLUMN)
            return NO_COLUMN;
        found = column;
    }
    return found;
}

static struct text section_bytes(const char *base, struct section section)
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
        .index = {.buckets = (struct bucket *)(base + header->buckets.offset),
                  .count = header->buckets.size / sizeof(struct bucket),
                  .seed = header->seed,
                  .wide = index_is_wide(header->records.offset + header->records.size)},
        .lexicon =
            lexicon_at(base + header->dictionary.offset, header->column_count - header->key_count),
        .style = {.parts = header->key_count,
                  .integer = header->flags & IMAGE_INTEGER_KEYS,
                  .ignore_case = header->flags & IMAGE_IGNORE_CASE},
    };
    struct text names = section_bytes(base, header->names);
    take_name(&names, &layout.style.separator);
    return layout;
}

/* Sections follow one another; `end` is where the one before ended. */
static bool section_fits(struct section section, size_t alignment, size_t image_size, uint64_t *end)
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

static bool frame_is_sound(struct text layout)
{
    const struct row_header *header = (const struct row_header *)layout.data;
    uint64_t end = sizeof *header;
    return section_fits(header->records, 1, layout.size, &end) &&
           section_fits(header->buckets, CACHE_LINE, layout.size, &end) &&
           section_fits(header->dictionary, sizeof(uint32_t), layout.size, &end) &&
           section_fits(header->names, 1, layout.size, &end) &&
           section_fits(header->reverse, sizeof(struct pair), layout.size, &end) &&
           header->rows <= header->records.size && header->buckets.size >= sizeof(struct bucket) &&
           header->key_count > 0 && header->key_count <= header->column_count &&
           (header->value_column < header->column_count || header->value_column == NO_COLUMN) &&
           dictionary_fits(section_bytes(layout.data, header->dictionary),
                           header->column_count - header->key_count) &&
           names_fit(section_bytes(layout.data, header->names), header->column_count);
}

static bool check_image(struct text layout, struct error *err)
{
    const struct row_header *header = (const struct row_header *)layout.data;
    if (layout.size < sizeof *header || (uintptr_t)layout.data % CACHE_LINE ||
        memcmp(header->magic, ROW_IMAGE_MAGIC, sizeof header->magic) != 0)
        return error_set(err, ERROR_BAD_DATA, "it is not a table's image");
    if (header->format != ROW_IMAGE_FORMAT)
        return error_set(err, ERROR_BAD_DATA, "the image has format %u, and this release reads %d",
                         header->format, ROW_IMAGE_FORMAT);
    return frame_is_sound(layout) || error_set(err, ERROR_BAD_DATA, "the image is cut or damaged");
}

static row_id next_row(const struct image *table, struct row_cursor *cursor)
{
    const struct row_layout *layout = row_layout_of(table);
    struct section records = layout->header->records;
    if (cursor->position[0] >= records.size)
        return NO_ROW;
    const char *start = layout->base + records.offset + cursor->position[0];
    cursor->position[0] += (uint64_t)(record_at(start).end - start);
    return (row_id)(start - layout->base);
}

static void close_table(struct image *table)
{
    free(table);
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
    .close = close_table,
};

struct image *row_image_open(struct text layout, struct error *err)
{
    if (!check_image(layout, err))
        return NULL;
    const struct row_header *header = (const struct row_header *)layout.data;
    struct row_image *opened =
        calloc(1, sizeof *opened + header->column_count * sizeof opened->names[0]);
    if (!opened) {
        (void)error_no_memory(err);
        return NULL;
    }
    opened->layout = row_layout_at(layout.data);
    opened->table = (struct image){
        .ops = &row_ops,
        .rows = header->rows,
        .column_names = opened->names,
        .column_count = header->column_count,
        .key_count = header->key_count,
        .value_column = header->value_column,
        .reversible = header->flags & IMAGE_REVERSIBLE,
    };
    struct text names = section_bytes(layout.data, header->names);
    take_name(&names, &opened->table.key_separator);
    for (uint32_t column = 0; column < header->column_count; column++)
        take_name(&names, &opened->names[column]);

    uint64_t reach = header->rows ? (header->records.size - 1) / header->rows : 0;
    opened->row_reach = reach < CACHE_LINE ? (uint32_t)reach : CACHE_LINE;
    return &opened->table;
}
