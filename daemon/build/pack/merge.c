/*
 * The records are read twice: to plan how they will be packed (plan.h), and to write them in order
 * (packer.h). Then come the other sections. Last, the new layer is opened and indexed (indexes.h).
 */
#include "daemon/build/pack/merge.h"

#include "daemon/build/match/sections.h"
#include "daemon/build/pack/indexes.h"
#include "daemon/build/pack/packer.h"
#include "daemon/build/rows/encode.h"
#include "daemon/build/rows/reverse.h"

struct merge {
    struct merge_source source;
    struct pack_plan plan;
    struct match_sections matching;
    struct row_header header;
    struct region out;
    size_t end;
    uint64_t names; /* that the index will hold */
};

static bool open_source(struct merge *merge, struct error *err)
{
    const struct merge_request *request = merge->source.request;
    struct image_bytes *layers[MOST_LAYERS];
    size_t count = 0;
    for (size_t i = request->first; i < request->stack->count; i++)
        layers[count++] = &request->stack->layers[i]->bytes;
    if (!(merge->source.image = row_image_open(layers, count, err)))
        return false;
    const struct row_header *top = row_top_layer(merge->source.image)->header;
    const struct row_header *lowest = row_image_of(merge->source.image)->layers[0].header;
    merge->header = (struct row_header){
        .magic = ROW_IMAGE_MAGIC,
        .format = ROW_IMAGE_FORMAT,
        .flags = (top->flags & ~(IMAGE_OTHER_NAMES | IMAGE_TOMBSTONES)) | IMAGE_MERGED,
        .seed = top->seed,
        .rows = top->rows,
        .column_count = top->column_count,
        .key_count = top->key_count,
        .value_column = top->value_column,
        .sum = rows_sum(merge->source.image),
        .rows_below = request->first ? lowest->rows_below : 0,
        .sum_below = request->first ? lowest->sum_below : 0,
    };
    match_sections_init(&merge->matching, &row_top_layer(merge->source.image)->style, top->seed,
                        request->folder);
    merge->matching.cancelled = request->cancelled;
    return true;
}

static void count_record(struct merge *merge, struct row_key key)
{
    merge->header.record_count++;
    merge->names++;
    for (struct key_note note; note_next(&key.notes, &note);) {
        merge->names += note_is_name(&note);
        merge->header.flags |= note_is_name(&note)         ? IMAGE_OTHER_NAMES
                               : note.kind == NOTE_REMOVED ? IMAGE_TOMBSTONES
                                                           : 0;
    }
}

static bool write_records(struct merge *merge, struct error *err)
{
    bool is_exact = match_is_exact(&merge->source.image->matching);
    merge->end = sizeof merge->header;
    for (struct merge_source_walk walk = {0}; merge_source_next(&merge->source, &walk);) {
        count_record(merge, walk.record.key);
        if (!is_exact && !match_sections_add(&merge->matching, &walk.record.key, merge->end, err))
            return false;
        if (!record_pack(&merge->plan, &walk, &merge->out, &merge->end, err))
            return false;
    }
    merge->header.records =
        (struct row_section){sizeof merge->header, merge->end - sizeof merge->header};
    if (merge->plan.folded.failed)
        return error_no_memory(err);
    return section_check_records(merge->end, err) && merge_source_check(&merge->source, err);
}

static bool write_directory(struct merge *merge, struct error *err)
{
    struct row_header *header = &merge->header;
    const struct encoder_set *encoders = &merge->plan.encoders;
    uint64_t filter_size = (merge->names * FILTER_BITS_A_NAME / 64 + 1) * sizeof(uint64_t);
    enum { OTHER_SECTIONS = 3 };
    struct listed_section sections[OTHER_SECTIONS + MATCH_SECTIONS] = {
        {encoders->section_size > 0,
         {"codecs", FEATURE_CODECS, {.size = encoders->section_size}},
         encoders->section.data},
        {merge->plan.spelled_keys, {"spelled keys", FEATURE_SPELLED_KEYS, {0}}, NULL},
        {merge->source.request->first > 0, {FILTER_SECTION, 0, {.size = filter_size}}, NULL},
    };
    return match_sections_finish(&merge->matching, header, sections + OTHER_SECTIONS, err) &&
           directory_write(&merge->out, &merge->end, header, sections, COUNT_OF(sections), err);
}

/* Leaves the index and the filter empty, and the reverse index without room. */
static bool write_sections(struct merge *merge, struct error *err)
{
    struct row_header *header = &merge->header;
    const struct image *source = merge->source.image;
    struct region *out = &merge->out;
    size_t *end = &merge->end;
    header->buckets.size = index_bucket_count(merge->names, index_is_wide(*end)) * CACHE_LINE;
    if (!section_append(out, end, &header->buckets, CACHE_LINE, NULL, err) ||
        !section_write_dictionary(out, end, header, &merge->plan.dictionary, err) ||
        !section_write_names(out, end, header, source->key_separator, source->column_names, err) ||
        !write_directory(merge, err) ||
        !section_append(out, end, &header->reverse, sizeof(struct sort_pair), NULL, err))
        return false;
    memcpy(merge->out.data, header, sizeof *header);
    return true;
}

static bool fill_indexes(struct merge *merge, struct error *err)
{
    struct image_bytes bytes = {.text = {merge->out.data, merge->end}};
    struct image *merged = row_image_open(&(struct image_bytes *){&bytes}, 1, err);
    if (!merged)
        return false;
    const struct merge_request *request = merge->source.request;
    struct value_pairs pairs = {.memory.folder = request->folder};
    bool filled = merged_fill_index(&merge->source, merged, merge->names, err) &&
                  reverse_collect(&pairs, row_top_layer(merged), request->cancelled, err);
    merged->ops->close(merged);
    filled = filled && reverse_write(&pairs, &merge->out, &merge->end, err);
    region_free(&pairs.memory);
    return filled;
}

struct layer *layers_merge(const struct merge_request *request, struct error *err)
{
    struct merge merge = {.source.request = request, .out.folder = request->folder};
    bool done = open_source(&merge, err) && pack_plan_make(&merge.plan, &merge.source, err) &&
                write_records(&merge, err) && write_sections(&merge, err);
    pack_plan_free(&merge.plan);
    match_sections_free(&merge.matching);
    done = done && fill_indexes(&merge, err);
    if (merge.source.image)
        merge.source.image->ops->close(merge.source.image);
    buffer_free(&merge.source.scratch);
    if (done)
        return layer_of_region(KIND_ROWS, &merge.out, merge.end, err);
    region_free(&merge.out);
    return NULL;
}

bool layer_is_packed(const struct layer *layer)
{
    const struct row_header *header = (const struct row_header *)layer->bytes.text.data;
    return layer->kind != KIND_ROWS || header->flags & IMAGE_MERGED;
}
