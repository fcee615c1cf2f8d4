/*
 * Opens a rows image, after checking each layer's header and that its sections lie within it. The
 * view has its own copies of the headers and the names, since a layer's file may be damaged later.
 * What the sections hold is not checked: that is for a checksum, or else for check.c.
 */
#include <stdio.h>
#include <stdlib.h>

#include "proto/image/match/candidates.h"
#include "proto/image/match/intervals.h"
#include "proto/image/rows/reverse.h"
#include "proto/image/rows/stack.h"
#include "proto/json_write.h"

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

static struct match_rules matching_of(const struct row_header *header)
{
    return match_rules_of_bits((header->flags & IMAGE_MATCHING) >> IMAGE_MATCHING_SHIFT);
}

static struct row_layout layout_of(const char *base, const struct row_header *header)
{
    return (struct row_layout){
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
                  .ignore_case = header->flags & IMAGE_IGNORE_CASE,
                  .matching = matching_of(header)},
    };
}

struct row_layout row_layout_at(const char *base)
{
    struct row_layout layout = layout_of(base, (const struct row_header *)base);
    struct text names = section_bytes(base, layout.header->names);
    take_name(&names, &layout.style.separator);
    return layout;
}

bool layer_refuse(const char *part, struct error *err)
{
    return error_set(err, ERROR_BAD_DATA, "the image is cut or damaged, in its %s", part);
}

/* The check comes second, so that it also vouches for the copy. */
static bool copy_checked(void *to, struct image_bytes *bytes, struct row_section part,
                         struct error *err)
{
    memcpy(to, bytes->text.data + part.offset, part.size);
    return image_bytes_check(bytes, part.offset, part.size) ||
           error_set(err, ERROR_DISK, "the image does not match its checksums");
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

static bool sections_fit(const struct row_header *header, size_t size)
{
    uint64_t end = header->format == 1 ? offsetof(struct row_header, sum) : sizeof *header;
    uint64_t slots = header->column_count - header->key_count;
    return section_fits(header->records, 1, size, &end) && end <= ROW_MASK &&
           section_fits(header->buckets, CACHE_LINE, size, &end) &&
           section_fits(header->dictionary, sizeof(uint32_t), size, &end) &&
           section_fits(header->names, 1, size, &end) &&
           (!header->directory.size ||
            section_fits(header->directory, SECTION_ALIGNMENT, size, &end)) &&
           section_fits(header->reverse, sizeof(struct sort_pair), size, &end) &&
           header->reverse_buckets <= header->reverse.size / CACHE_LINE &&
           (!header->reverse_buckets || header->reverse.offset % CACHE_LINE == 0) &&
           header->directory.size <= MOST_SECTIONS * sizeof(struct section_entry) &&
           header->buckets.size >= sizeof(struct index_bucket) && header->key_count > 0 &&
           header->key_count <= header->column_count &&
           (header->value_column < header->column_count || header->value_column == NO_COLUMN) &&
           header->dictionary.size / sizeof(uint32_t) > slots &&
           header->names.size / sizeof(uint32_t) > header->column_count;
}

static bool matching_fits(const struct row_header *header)
{
    struct match_rules rules = matching_of(header);
    return rules.range_parts <= 2 && rules.range_parts <= header->key_count &&
           rules.type <= POINT_IP &&
           (rules.reach == REACH_ITSELF || header->key_count == rules.range_parts + 1) &&
           match_is_exact(&rules) == !(header->features & FEATURE_MATCHING);
}

static bool read_header(struct image_bytes *bytes, struct row_header *header, struct error *err)
{
    bool fits = bytes->text.size >= sizeof *header && (uintptr_t)bytes->text.data % CACHE_LINE == 0;
    if (fits && !copy_checked(header, bytes, (struct row_section){0, sizeof *header}, err))
        return false;
    if (!fits || memcmp(header->magic, ROW_IMAGE_MAGIC, sizeof header->magic) != 0)
        return error_set(err, ERROR_BAD_DATA, "it is not a table's image");
    if (header->format < 1 || header->format > ROW_IMAGE_FORMAT)
        return error_set(err, ERROR_BAD_DATA, "the image has format %u, and this release reads %d",
                         header->format, ROW_IMAGE_FORMAT);
    if (header->format == 1) {
        memset(&header->sum, 0, sizeof *header - offsetof(struct row_header, sum));
        header->record_count = header->rows;
    }
    return sections_fit(header, bytes->text.size) || layer_refuse("header", err);
}

static bool refuse_feature(uint32_t unknown, const struct section_entry *entries, size_t count,
                           struct error *err)
{
    char name[QUOTED_SIZE];
    snprintf(name, sizeof name, "number %d", __builtin_ctz(unknown));
    for (const struct section_entry *entry = entries; entry < entries + count; entry++)
        if (entry->feature & unknown)
            error_quote(name, (struct text){entry->name, strnlen(entry->name, sizeof entry->name)});
    return error_set(err, ERROR_BAD_DATA,
                     "the image needs the feature %s, which this release lacks; upgrade lookupd",
                     name);
}

static bool is_named(const struct section_entry *entry, const char *name)
{
    return !strncmp(entry->name, name, sizeof entry->name);
}

static bool locate_matching(struct row_layout *layer, const struct section_entry *entries,
                            size_t count)
{
    struct row_section index = {0};
    for (const struct section_entry *entry = entries; entry < entries + count; entry++) {
        if (is_named(entry, LENGTHS_SECTION))
            layer->lengths = entry->section;
        if (is_named(entry, INTERVALS_SECTION))
            layer->intervals = entry->section;
        if (is_named(entry, INTERVAL_INDEX_SECTION))
            index = entry->section;
    }
    layer->interval_index =
        (struct hash_index){(struct index_bucket *)(layer->base + index.offset),
                            index.size / sizeof(struct index_bucket), layer->index.seed,
                            index_is_wide(layer->intervals.size)};
    return matching_fits(layer->header) &&
           (!match_has_intervals(&layer->style.matching) ||
            (layer->interval_index.count && index.offset % CACHE_LINE == 0 &&
             layer->intervals.size >= FIRST_GROUP + INTERVALS_SLACK));
}

static bool read_directory(struct row_layout *layer, struct error *err)
{
    const struct row_header *header = layer->header;
    struct section_entry entries[MOST_SECTIONS];
    size_t count = header->directory.size / sizeof *entries;
    if (count && !copy_checked(entries, layer->bytes, header->directory, err))
        return false;
    if (header->features & ~KNOWN_FEATURES)
        return refuse_feature(header->features & ~KNOWN_FEATURES, entries, count, err);
    uint64_t end = header->directory.offset + header->directory.size;
    for (const struct section_entry *entry = entries; entry < entries + count; entry++) {
        if (!section_fits(entry->section, SECTION_ALIGNMENT, header->reverse.offset, &end))
            return layer_refuse("directory", err);
        if (entry->feature == FEATURE_CODECS)
            layer->codecs = entry->section;
        if (is_named(entry, FILTER_SECTION) && entry->section.size >= sizeof(uint64_t))
            layer->filter = (struct name_filter){(uint64_t *)(layer->base + entry->section.offset),
                                                 entry->section.size / sizeof(uint64_t)};
    }
    if (!locate_matching(layer, entries, count))
        return layer_refuse("directory", err);
    if (!(header->features & FEATURE_CODECS))
        return !layer->codecs.size || layer_refuse("directory", err);
    layer->dictionary.codecs = layer->base + layer->codecs.offset;
    return layer->codecs.size / sizeof(uint32_t) > layer->dictionary.slots ||
           layer_refuse("directory", err);
}

static bool open_layer(struct row_layout *layer, struct image_bytes *bytes,
                       const struct row_header *header, struct error *err)
{
    uint64_t firsts_size =
        ((uint64_t)header->column_count - header->key_count + 1) * sizeof(uint32_t);
    uint32_t codes;
    struct row_section last = {header->dictionary.offset + firsts_size - sizeof codes,
                               sizeof codes};
    *layer = layout_of(bytes->text.data, header);
    layer->bytes = bytes;
    if (bytes->text.size - header->dictionary.offset - header->dictionary.size >= VECTOR_SIZE)
        layer->dictionary.slack = VECTOR_SIZE;
    if (!copy_checked(&codes, bytes, last, err))
        return false;
    if (codes > (header->dictionary.size - firsts_size) / sizeof codes)
        return layer_refuse("dictionary", err);
    uint64_t reach = header->record_count ? (header->records.size - 1) / header->record_count : 0;
    /* Decoding reads a word at a time, so it reaches a little further. */
    reach += header->features & FEATURE_CODECS ? sizeof(uint64_t) - 1 : 0;
    layer->record_reach = reach < CACHE_LINE ? (uint32_t)reach : CACHE_LINE;
    return read_directory(layer, err);
}

static bool read_names(struct row_image *opened, char *copy, struct error *err)
{
    const struct row_layout *top = row_top_layer(&opened->view);
    if (!copy_checked(copy, top->bytes, top->header->names, err))
        return false;
    struct text names = {copy, top->header->names.size};
    bool fit = take_name(&names, &opened->view.key_separator);
    for (uint32_t column = 0; fit && column < top->header->column_count; column++)
        fit = take_name(&names, &opened->names[column]);
    return (fit && !names.size) || layer_refuse("names", err);
}

static bool write_labels(struct row_image *opened, struct error *err)
{
    struct buffer *bytes = &opened->label_bytes;
    for (uint32_t column = 0; column < opened->view.column_count; column++) {
        size_t start = bytes->size;
        buffer_append_byte(bytes, ',');
        json_write_string(bytes, opened->names[column]);
        buffer_append_byte(bytes, ':');
        opened->labels[column].size = bytes->size - start;
    }
    if (!buffer_reserve(bytes, VECTOR_SIZE) || bytes->failed)
        return error_no_memory(err);
    const char *at = bytes->data;
    for (uint32_t column = 0; column < opened->view.column_count; column++)
        opened->labels[column] = bytes_take(&at, opened->labels[column].size);
    return true;
}

static bool refuse_mixed_layers(struct error *err)
{
    return error_set(err, ERROR_BAD_DATA, "the image's layers do not belong together");
}

/* All layers split their keys with the view's copy of the separator, so theirs must be the same. */
static bool share_separator(struct row_image *opened, struct error *err)
{
    struct text separator = opened->view.key_separator;
    for (size_t i = 0; i < opened->view.layer_count; i++) {
        struct row_layout *layer = &opened->layers[i];
        struct text names = section_bytes(layer->base, layer->header->names);
        struct text own;
        if (opened->view.key_count > 1 && !(take_name(&names, &own) && text_equal(own, separator)))
            return refuse_mixed_layers(err);
        layer->style.separator = separator;
    }
    return true;
}

static bool gather_lengths(struct row_image *opened, struct error *err)
{
    const struct row_layout *end = opened->layers + opened->view.layer_count;
    for (const struct row_layout *layer = opened->layers; layer < end; layer++)
        if (layer->lengths.size > opened->lengths_size)
            opened->lengths_size = layer->lengths.size;
    if (!opened->lengths_size)
        return true;
    if (!(opened->lengths = allocate(2 * opened->lengths_size, err)))
        return false;
    uint8_t *own = opened->lengths + opened->lengths_size;
    for (const struct row_layout *layer = opened->layers; layer < end; layer++) {
        if (!copy_checked(own, layer->bytes, layer->lengths, err))
            return false;
        for (size_t i = 0; i < layer->lengths.size; i++)
            opened->lengths[i] |= own[i];
    }
    return true;
}

static bool add_up_deleted_depth(struct row_image *opened, struct error *err)
{
    for (size_t i = 1; match_has_intervals(&opened->view.matching) && i < opened->view.layer_count;
         i++) {
        const struct row_layout *layer = &opened->layers[i];
        uint32_t depth;
        if (!copy_checked(&depth, layer->bytes,
                          (struct row_section){layer->intervals.offset, sizeof depth}, err))
            return false;
        opened->view.deleted_depth += depth;
    }
    return true;
}

static void close_image(struct image *image)
{
    free(row_image_of(image)->lengths);
    buffer_free(&((struct row_image *)image)->label_bytes);
    for (size_t i = 0; i < image->layer_count; i++)
        free(row_image_of(image)->layers[i].dictionary_copy);
    free(image);
}

static const struct image_ops row_ops = {
    .find = rows_find,
    .find_parts = rows_find_parts,
    .match = rows_match,
    .match_parts = rows_match_parts,
    .next = rows_next,
    .write_key = rows_write_key,
    .write_cell = rows_write_cell,
    .read_cell = rows_read_cell,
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
           !((header->flags ^ below->flags) & IMAGE_RULES) &&
           header->key_count == below->key_count && header->column_count >= below->column_count;
}

static bool read_headers(struct image_bytes *const *layers, size_t count,
                         struct row_header *headers, struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (!read_header(layers[i], &headers[i], err))
            return false;
        if (i > 0 && !lies_on(&headers[i], &headers[i - 1]))
            return refuse_mixed_layers(err);
    }
    return true;
}

struct image *row_image_open(struct image_bytes *const *layers, size_t count, struct error *err)
{
    struct row_header read[MOST_LAYERS] = {0};
    if (!read_headers(layers, count, read, err))
        return NULL;
    const struct row_header *top = &read[count - 1];
    struct row_image *opened =
        allocate(sizeof *opened + top->column_count * (2 * sizeof opened->names[0]) +
                     count * sizeof *read + top->names.size,
                 err);
    if (!opened)
        return NULL;
    opened->view = (struct image){
        .ops = &row_ops,
        .rows = top->rows,
        .column_names = opened->names,
        .column_count = top->column_count,
        .key_count = top->key_count,
        .matching = matching_of(top),
        .value_column = top->value_column,
        .reversible = top->flags & IMAGE_REVERSIBLE,
        .layer_count = count,
    };
    opened->labels = opened->names + top->column_count;
    struct row_header *headers =
        memcpy(opened->labels + top->column_count, read, count * sizeof *read);
    bool open = true;
    for (size_t i = 0; open && i < count; i++) {
        opened->view.layers[i] = layers[i];
        opened->has_other_names |= !!(headers[i].flags & IMAGE_OTHER_NAMES);
        open = open_layer(&opened->layers[i], layers[i], &headers[i], err);
    }
    if (open && read_names(opened, (char *)(headers + count), err) && write_labels(opened, err) &&
        share_separator(opened, err) && gather_lengths(opened, err) &&
        add_up_deleted_depth(opened, err))
        return &opened->view;
    close_image(&opened->view);
    return NULL;
}

bool rows_extend(const struct image *image, const struct image *earlier)
{
    return image->layer_count > 1 && earlier->ops == image->ops &&
           lies_on(row_top_layer(image)->header, row_top_layer(earlier)->header);
}
