/* Writes the header and the sections that follow a draft's records, which completes the image. */
#include "daemon/build/rows/draft.h"
#include "proto/image/rows/stack.h"

static uint32_t flags_of(const struct draft *draft)
{
    const struct row_rules *rules = draft->rules;
    return (draft->style.integer ? IMAGE_INTEGER_KEYS : 0) |
           (draft->style.ignore_case ? IMAGE_IGNORE_CASE : 0) |
           (draft->records.collected ? IMAGE_COLLECTED : 0) |
           (rules->reverse || rules->unique_values ? IMAGE_REVERSIBLE : 0) |
           (draft->records.other_names ? IMAGE_OTHER_NAMES : 0);
}

static bool write_name(struct region *image, size_t *end, struct text name, struct error *err)
{
    uint32_t size = (uint32_t)name.size;
    if (!region_reserve(image, *end + sizeof size + size, err))
        return false;
    memcpy(image->data + *end, &size, sizeof size);
    bytes_put(image->data + *end + sizeof size, name);
    *end += sizeof size + size;
    return true;
}

static bool pad(struct region *image, size_t *end, size_t unit, struct error *err)
{
    size_t padded = align_up(*end, unit);
    if (!region_reserve(image, padded, err))
        return false;
    memset(image->data + *end, 0, padded - *end);
    *end = padded;
    return true;
}

/* The section from `*start` to `end`; the next one starts there. */
static struct row_section close_section(size_t *start, size_t end)
{
    struct row_section section = {*start, end - *start};
    *start = end;
    return section;
}

bool draft_finish(struct draft *draft, const struct text *column_names, uint32_t value_column,
                  size_t *size, struct error *err)
{
    struct hash_index index;
    if (!draft_dedup(draft, &index, err))
        return false;
    struct record_list *records = &draft->records;
    struct region *image = &records->memory;
    struct row_header header = {
        .magic = ROW_IMAGE_MAGIC,
        .format = ROW_IMAGE_FORMAT,
        .flags = flags_of(draft),
        .seed = draft->seed,
        .rows = records->count,
        .column_count = draft->style.parts + draft->slots,
        .key_count = draft->style.parts,
        .value_column = value_column,
        .records = {FIRST_RECORD, records->end - FIRST_RECORD},
        .record_count = records->count,
    };
    size_t start = (size_t)((char *)index.buckets - image->data);
    size_t end = start + index.count * sizeof(struct index_bucket);
    header.buckets = close_section(&start, end);

    if (!dictionary_write(&records->dictionary, draft->slots, image, &end, err))
        return false;
    dictionary_free(&records->dictionary);
    header.dictionary = close_section(&start, end);

    if (!write_name(image, &end, draft->style.separator, err))
        return false;
    for (uint32_t column = 0; column < header.column_count; column++)
        if (!write_name(image, &end, column_names[column], err))
            return false;
    header.names = close_section(&start, end);

    if (!pad(image, &end, sizeof(struct sort_pair), err))
        return false;
    header.reverse.offset = end;
    memcpy(image->data, &header, sizeof header);
    struct row_layout layout = row_layout_at(image->data);
    ((struct row_header *)image->data)->sum = layer_sum(&layout);
    if (header.flags & IMAGE_REVERSIBLE && value_column != NO_COLUMN && !draft_reverse(draft, err))
        return false;

    *size = end + ((const struct row_header *)image->data)->reverse.size;
    return true;
}
