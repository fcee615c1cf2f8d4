/* Writes the header and the sections that follow a draft's records, which completes the image. */
#include "daemon/build/match/sections.h"
#include "daemon/build/rows/draft.h"
#include "daemon/build/rows/reverse.h"
#include "proto/image/rows/stack.h"

uint32_t draft_rule_flags(const struct draft *draft)
{
    const struct row_rules *rules = draft->rules;
    return (draft->style.integer ? IMAGE_INTEGER_KEYS : 0) |
           (draft->style.ignore_case ? IMAGE_IGNORE_CASE : 0) |
           (draft->records.collected ? IMAGE_COLLECTED : 0) |
           (rules->reverse || rules->unique_values ? IMAGE_REVERSIBLE : 0) |
           match_rules_bits(&draft->style.matching) << IMAGE_MATCHING_SHIFT;
}

static bool write_match_sections(struct draft *draft, struct row_header *header, size_t *end,
                                 struct error *err)
{
    struct record_list *records = &draft->records;
    struct match_sections sections;
    match_sections_init(&sections, &draft->style, draft->seed, draft->folder);
    sections.refuses_joined = true;
    bool done = true;
    for (size_t offset = FIRST_RECORD; done && offset < records->end;) {
        struct record record = record_at(records->memory.data + offset);
        done = match_sections_add(&sections, &record.key, offset, err);
        offset = (size_t)(record.end - records->memory.data);
    }
    struct listed_section list[MATCH_SECTIONS];
    done = done && match_sections_finish(&sections, header, list, err) &&
           directory_write(&records->memory, end, header, list, COUNT_OF(list), err);
    match_sections_free(&sections);
    return done;
}

static struct text spelling_at(const struct draft *draft, uint64_t offset)
{
    struct record record = record_at(draft->records.memory.data + offset);
    return key_spelling(&record.key);
}

static bool check_unique_values(const struct draft *draft, const struct value_pairs *pairs,
                                struct error *err)
{
    const uint64_t *shared = pairs->shared;
    if (!draft->rules->unique_values || !shared[0])
        return true;
    return error_set(err, ERROR_BAD_DATA,
                     "%s: the key %s has the value %s, and so has %s at %s; correct one of them, "
                     "or turn `unique_values` off",
                     RECORD_LINE(draft, shared[1]), QUOTED(spelling_at(draft, shared[1])),
                     pairs->shared_value, QUOTED(spelling_at(draft, shared[0])),
                     RECORD_LINE(draft, shared[0]));
}

static bool write_reverse_index(struct draft *draft, const struct row_layout *layout, size_t *end,
                                struct error *err)
{
    struct value_pairs pairs = {.memory.folder = draft->folder};
    bool written = reverse_collect(&pairs, layout, NULL, err) &&
                   check_unique_values(draft, &pairs, err) &&
                   reverse_write(&pairs, &draft->records.memory, end, err);
    region_free(&pairs.memory);
    return written;
}

static bool write_image(struct draft *draft, const struct draft_columns *columns,
                        const struct stack_below *below, size_t *size, struct error *err)
{
    struct hash_index index;
    if (!(below ? draft_index(draft, &index, NULL, err) : draft_dedup(draft, &index, err)))
        return false;
    below = below ?: &(const struct stack_below){0};
    struct record_list *records = &draft->records;
    struct region *image = &records->memory;
    struct row_header header = {
        .magic = ROW_IMAGE_MAGIC,
        .format = ROW_IMAGE_FORMAT,
        .flags = draft_rule_flags(draft) | (records->other_names ? IMAGE_OTHER_NAMES : 0) |
                 (records->removals ? IMAGE_TOMBSTONES : 0),
        .seed = draft->seed,
        .rows = below->rows - below->hidden_rows + records->count - records->removals,
        .rows_below = below->rows,
        .sum = below->sum - below->hidden_sum + records->sum,
        .sum_below = below->sum,
        .column_count = draft->style.parts + draft->slots,
        .key_count = draft->style.parts,
        .value_column = columns->value,
        .records = {FIRST_RECORD, records->end - FIRST_RECORD},
        .record_count = records->count,
    };
    header.buckets = (struct row_section){(size_t)((char *)index.buckets - image->data),
                                          index.count * sizeof(struct index_bucket)};
    size_t end = header.buckets.offset + header.buckets.size;
    if (!section_write_dictionary(image, &end, &header, &records->dictionary, err) ||
        !section_write_names(image, &end, &header, draft->style.separator, columns->names, err))
        return false;
    dictionary_free(&records->dictionary);
    if (!match_is_exact(&draft->style.matching) && !write_match_sections(draft, &header, &end, err))
        return false;
    if (!section_append(image, &end, &header.reverse, sizeof(struct sort_pair), NULL, err))
        return false;
    memcpy(image->data, &header, sizeof header);
    struct row_layout layout = row_layout_at(image->data);
    *size = end;
    return write_reverse_index(draft, &layout, size, err);
}

struct layer *draft_finish(struct draft *draft, const struct draft_columns *columns,
                           const struct stack_below *below, struct error *err)
{
    size_t size;
    return write_image(draft, columns, below, &size, err)
               ? layer_of_region(KIND_ROWS, &draft->records.memory, size, err)
               : NULL;
}
