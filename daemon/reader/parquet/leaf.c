#include "daemon/reader/parquet/leaf.h"

/* A dictionary is spelled once, unless it has more values of a fixed width than this. Such values
 * repeat little, and their cells would take many times the memory of the page. */
enum { MOST_SPELLED = 1 << 13 };

bool leaf_start_group(struct leaf *leaf, const struct parquet_footer *footer, struct error *err)
{
    leaf->next = leaf->count = leaf->left_in_page = leaf->dictionary_count = 0;
    leaf->spelling.has_failed = false;
    return footer_find_chunk(footer, leaf->node, &leaf->chunk, err);
}

static bool read_dictionary(struct leaf *leaf, struct page_source *source,
                            const struct page_header *header, struct error *err)
{
    size_t count = header->entries;
    uint64_t least_bits =
        leaf->node->physical == PHYSICAL_BOOLEAN ? 1 : 8ULL * (leaf->node->width ?: 4);
    if (count > header->size * 8ULL / least_bits ||
        (header->encoding != ENCODING_PLAIN && header->encoding != ENCODING_PLAIN_DICTIONARY))
        return parquet_damaged(err, "a dictionary is malformed");
    if (!page_read_body(source, &leaf->chunk, header, &leaf->dictionary_page, err) ||
        !region_reserve(&leaf->memo, sizeof(struct value_memo) + (count + 1) * sizeof(uint32_t),
                        err))
        return false;
    *(struct value_memo *)leaf->memo.data = (struct value_memo){.count = header->entries + 1};
    leaf->dictionary_count = header->entries;
    leaf->is_dictionary_spelled = count <= MOST_SPELLED || leaf->node->width <= 1;
    if (!leaf->is_dictionary_spelled || !count)
        return true;

    struct text bytes = {leaf->dictionary_page.data, header->size};
    if (!region_reserve(&leaf->dictionary_cells, count * sizeof(struct cell), err) ||
        !values_start(&leaf->values, leaf->node, ENCODING_PLAIN, bytes, err))
        return false;
    struct cell *cells = (struct cell *)leaf->dictionary_cells.data;
    for (size_t at = 0; at < count; at += BATCH_ROWS)
        if (!leaf->values.take(&leaf->values, cells + at,
                               count - at < BATCH_ROWS ? count - at : BATCH_ROWS, err))
            return false;
    return spelling_apply(&leaf->spelling, cells, count, leaf->column, &leaf->dictionary_spelled,
                          err);
}

/* Takes the repetition levels, or with `which` as 1 the definition levels, off a page's bytes. */
static bool start_levels(struct hybrid_decoder *decoder, uint32_t greatest,
                         const struct page_header *header, unsigned which, struct text *rest)
{
    unsigned width = greatest ? 32 - (unsigned)__builtin_clz(greatest) : 0;
    *decoder = (struct hybrid_decoder){.width = width};
    if (header->kind == PAGE_DATA_2)
        return wire_take(rest, header->level_sizes[which], &decoder->rest);
    if (!greatest)
        return true;
    if (header->level_encodings[which] != ENCODING_BIT_PACKED)
        return wire_take_sized(rest, &decoder->rest);
    struct text packed;
    if (!wire_take(rest, ((uint64_t)header->entries * width + 7) / 8, &packed))
        return false;
    *decoder = hybrid_of_packed(packed, width, true);
    return true;
}

static bool start_page(struct leaf *leaf, struct page_source *source,
                       const struct page_header *header, struct error *err)
{
    if (!page_read_body(source, &leaf->chunk, header, &leaf->page, err))
        return false;
    struct text rest = {leaf->page.data, header->size};
    if (header->entries > leaf->chunk.entries ||
        !start_levels(&leaf->repetition_levels, leaf->greatest.repetition, header, 0, &rest) ||
        !start_levels(&leaf->definition_levels, leaf->greatest.definition, header, 1, &rest))
        return parquet_damaged(err, "a page is malformed");
    leaf->left_in_page = header->entries;
    leaf->uses_dictionary = header->encoding == ENCODING_PLAIN_DICTIONARY ||
                            header->encoding == ENCODING_RLE_DICTIONARY;
    if (!leaf->uses_dictionary)
        return values_start(&leaf->values, leaf->node, header->encoding, rest, err);
    struct text width = TEXT("");
    wire_take(&rest, 1, &width);
    leaf->indexes = (struct hybrid_decoder){.rest = rest, .width = (uint8_t)*width.data};
    return leaf->indexes.width <= 32 || parquet_damaged(err, "a page is malformed");
}

static bool next_page(struct leaf *leaf, struct page_source *source, struct error *err)
{
    struct page_header header;
    if (!page_read_header(source, &leaf->chunk, &header, err))
        return false;
    if (header.kind == PAGE_INDEX) {
        leaf->chunk.offset += header.stored_size;
        return true;
    }
    return header.kind == PAGE_DICTIONARY ? read_dictionary(leaf, source, &header, err)
                                          : start_page(leaf, source, &header, err);
}

/* Sets how many of the batch's entries have a value. */
static bool take_levels(struct leaf *leaf, size_t *values)
{
    uint32_t greatest = leaf->greatest.definition;
    *values = leaf->count;
    if (leaf->greatest.repetition &&
        !hybrid_take(&leaf->repetition_levels, leaf->repetitions, leaf->count))
        return false;
    if (!greatest ||
        (!leaf->is_nested && hybrid_skip_repeats(&leaf->definition_levels, greatest, leaf->count)))
        return true;
    if (!hybrid_take(&leaf->definition_levels, leaf->definitions, leaf->count))
        return false;
    size_t absent = 0;
    bool too_high = false;
    for (size_t i = 0; i < leaf->count; i++) {
        absent += leaf->definitions[i] < greatest;
        too_high |= leaf->definitions[i] > greatest;
    }
    *values -= absent;
    return !too_high;
}

static bool look_up_values(struct leaf *leaf, size_t count, struct error *err)
{
    if (!hybrid_take(&leaf->indexes, leaf->ids, count))
        return parquet_damaged(err, "a page has too few values");
    const struct cell *spelled =
        leaf->is_dictionary_spelled ? (const struct cell *)leaf->dictionary_cells.data : NULL;
    const char *page = leaf->dictionary_page.data;
    const size_t width = leaf->node->width;
    const uint32_t known = leaf->dictionary_count;
    for (size_t i = 0; i < count; i++) {
        uint32_t id = leaf->ids[i];
        if (UNLIKELY(id >= known))
            return parquet_damaged(err, "a value is not in its dictionary");
        if (spelled)
            leaf->cells[i] = spelled[id];
        else
            leaf->cells[i].text = (struct text){page + id * width, width};
    }
    return true;
}

static bool take_values(struct leaf *leaf, size_t count, struct error *err)
{
    if (leaf->uses_dictionary ? !look_up_values(leaf, count, err)
                              : !leaf->values.take(&leaf->values, leaf->cells, count, err))
        return false;
    return (leaf->uses_dictionary && leaf->is_dictionary_spelled) ||
           spelling_apply(&leaf->spelling, leaf->cells, count, leaf->column, &leaf->spelled, err);
}

/* Moves the cells of the batch's values, which come first, to the places of their entries. */
static void spread_values(struct leaf *leaf, size_t values)
{
    const struct cell null = {PADDED_NULL, leaf->column, CELL_NULL};
    for (size_t end = leaf->count; end > values; end--) {
        bool has_value = leaf->definitions[end - 1] == leaf->greatest.definition;
        values -= has_value;
        leaf->cells[end - 1] = has_value ? leaf->cells[values] : null;
        leaf->ids[end - 1] = has_value ? leaf->ids[values] : leaf->dictionary_count;
    }
}

static bool read_batch(struct leaf *leaf, struct page_source *source, struct error *err)
{
    if (!leaf->chunk.entries)
        return parquet_damaged(err, "it has too few values for its rows");
    while (!leaf->left_in_page)
        if (!next_page(leaf, source, err))
            return false;
    leaf->next = 0;
    /* Counted from the chunk's end, the batches of flat leaves end together, whatever their pages.
     */
    uint32_t most = (uint32_t)((leaf->chunk.entries - 1) % BATCH_ROWS) + 1;
    leaf->count = leaf->left_in_page < most ? leaf->left_in_page : most;
    leaf->left_in_page -= leaf->count;
    leaf->chunk.entries -= leaf->count;
    size_t values;
    if (!take_levels(leaf, &values))
        return parquet_damaged(err, "a page's levels are malformed or too few");
    if (values && !take_values(leaf, values, err))
        return false;
    spread_values(leaf, values);
    return true;
}

bool leaf_refill(struct leaf *leaf, struct page_source *source, struct error *err)
{
    return read_batch(leaf, source, err) || error_wrap(err, "column %s", QUOTED(leaf->node->name));
}

void leaf_free(struct leaf *leaf)
{
    region_free(&leaf->values.decoded);
    region_free(&leaf->page);
    region_free(&leaf->spelled);
    region_free(&leaf->dictionary_page);
    region_free(&leaf->dictionary_cells);
    region_free(&leaf->dictionary_spelled);
    region_free(&leaf->memo);
}
