/*
 * Opens a rows image, after checking its header and that its sections lie within it. The records
 * are not checked: whoever reads an image from a file verifies its checksum first.
 */
#include <stdlib.h>

#include "proto/image/rows/reverse.h"
#include "proto/image/rows/stack.h"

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
    uint64_t end = header->format == 1 ? offsetof(struct row_header, sum) : sizeof *header;
    return section_fits(header->records, 1, bytes.size, &end) &&
           section_fits(header->buckets, CACHE_LINE, bytes.size, &end) &&
           section_fits(header->dictionary, sizeof(uint32_t), bytes.size, &end) &&
           section_fits(header->names, 1, bytes.size, &end) &&
           section_fits(header->reverse, sizeof(struct sort_pair), bytes.size, &end) &&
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
    if (header->format < 1 || header->format > ROW_IMAGE_FORMAT)
        return error_set(err, ERROR_BAD_DATA, "the image has format %u, and this release reads %d",
                         header->format, ROW_IMAGE_FORMAT);
    return sections_fit(bytes) || error_set(err, ERROR_BAD_DATA, "the image is cut or damaged");
}

static void close_image(struct image *image)
{
    free(image);
}

static const struct image_ops row_ops = {
    .find = rows_find,
    .find_parts = rows_find_parts,
    .next = rows_next,
    .write_key = rows_write_key,
    .write_cell = rows_write_cell,
    .write_answer = rows_write_answer,
    .reverse_find = rows_reverse_find,
    .reverse_next = rows_reverse_next,
    .close = close_image,
};

/* Whether the layer was built on the stack that ends in `below`. */
static bool lies_on(const struct row_header *header, const struct row_header *below)
{
    return header->format > 1 && below->format > 1 && header->seed == below->seed &&
           header->rows_below == below->rows && header->sum_below == below->sum &&
           header->key_count == below->key_count && header->column_count >= below->column_count;
}

static bool check_layers(struct image_bytes *const *layers, size_t count, struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (!check_image(layers[i]->text, err))
            return false;
        if (i > 0 && !lies_on((const struct row_header *)layers[i]->text.data,
                              (const struct row_header *)layers[i - 1]->text.data))
            return error_set(err, ERROR_BAD_DATA, "the image's layers do not belong together");
    }
    return true;
}

struct image *row_image_open(struct image_bytes *const *layers, size_t count, struct error *err)
{
    if (!check_layers(layers, count, err))
        return NULL;
    const char *top = layers[count - 1]->text.data;
    const struct row_header *header = (const struct row_header *)top;
    struct row_image *opened =
        allocate(sizeof *opened + header->column_count * sizeof opened->names[0], err);
    if (!opened)
        return NULL;
    opened->view = (struct image){
        .ops = &row_ops,
        .rows = header->rows,
        .column_names = opened->names,
        .column_count = header->column_count,
        .key_count = header->key_count,
        .value_column = header->value_column,
        .reversible = header->flags & IMAGE_REVERSIBLE,
        .layer_count = count,
    };
    for (size_t i = 0; i < count; i++) {
        opened->layers[i] = row_layout_at(layers[i]->text.data);
        opened->layers[i].bytes = opened->view.layers[i] = layers[i];
        opened->has_other_names |= !!(opened->layers[i].header->flags & IMAGE_OTHER_NAMES);
    }
    struct text names = section_bytes(top, header->names);
    take_name(&names, &opened->view.key_separator);
    for (uint32_t column = 0; column < header->column_count; column++)
        take_name(&names, &opened->names[column]);

    const struct row_header *base = opened->layers[0].header;
    uint64_t reach = base->rows ? (base->records.size - 1) / base->rows : 0;
    opened->row_reach = reach < CACHE_LINE ? (uint32_t)reach : CACHE_LINE;
    return &opened->view;
}

bool row_image_check(struct text layer, struct error *err)
{
    return check_image(layer, err);
}

bool rows_extend(const struct image *image, const struct image *earlier)
{
    return image->layer_count > 1 && earlier->ops == image->ops &&
           lies_on(row_top_layer(image)->header, row_top_layer(earlier)->header);
}
