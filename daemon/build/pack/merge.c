/*
 * The layers are opened as an image of their own, whose records are written out in order. The new
 * layer is then opened in its turn, to fill its index and its reverse index.
 */
#include "daemon/build/pack/merge.h"

#include "daemon/build/rows/encode.h"
#include "proto/image/rows/reverse.h"
#include "proto/image/rows/stack.h"

enum {
    CHECK_EVERY = 4096,
    /* How many names lie between prefetching a bucket and filling it. */
    LOOK_AHEAD = 32,
};

struct merge {
    const struct merge_request *request;
    struct image *source;
    struct row_header header;
    struct region out;
    size_t end;
    uint64_t names; /* that the index will hold */
    struct image_bytes bytes;
    struct image *result;
    struct buffer scratch;
    struct buffer keys;
};

static bool may_go_on(const struct merge *merge, struct error *err)
{
    if (merge->request->cancelled && *merge->request->cancelled)
        return error_set(err, ERROR_CANCELLED, "the merge was cancelled");
    if (merge->scratch.failed || merge->keys.failed)
        return error_no_memory(err);
    return image_check_intact(merge->source, err);
}

static bool open_source(struct merge *merge, struct error *err)
{
    const struct merge_request *request = merge->request;
    struct image_bytes *layers[MOST_LAYERS];
    size_t count = 0;
    for (size_t i = request->first; i < request->stack->count; i++)
        layers[count++] = &request->stack->layers[i]->bytes;
    if (!(merge->source = row_image_open(layers, count, err)))
        return false;
    const struct row_header *top = row_top_layer(merge->source)->header;
    const struct row_header *lowest = row_image_of(merge->source)->layers[0].header;
    merge->header = (struct row_header){
        .magic = ROW_IMAGE_MAGIC,
        .format = ROW_IMAGE_FORMAT,
        .flags = (top->flags & ~(IMAGE_OTHER_NAMES | IMAGE_TOMBSTONES)) | IMAGE_MERGED,
        .seed = top->seed,
        .rows = top->rows,
        .column_count = top->column_count,
        .key_count = top->key_count,
        .value_column = top->value_column,
        .sum = rows_sum(merge->source),
        .rows_below = request->first ? lowest->rows_below : 0,
        .sum_below = request->first ? lowest->sum_below : 0,
    };
    return true;
}

/* Adds a section of zeros. */
static bool add_section(struct merge *merge, struct row_section *section, size_t alignment,
                        size_t size, struct error *err)
{
    *section = (struct row_section){align_up(merge->end, alignment), size};
    merge->end = section->offset + size;
    return region_reserve(&merge->out, merge->end, err);
}

static bool write_record(struct merge *merge, struct record record, struct error *err)
{
    struct row_key key = record.key;
    size_t most = key.text.size + record.payload.bytes.size + key.notes.size + 3 * VARINT_MAX;
    if (!region_reserve(&merge->out, merge->end + most, err))
        return false;
    char *at = merge->out.data + merge->end;
    at = varint_put(at, key.text.size << 2 | (size_t)key.bare << 1 | (key.notes.size > 0));
    at = bytes_put(at, key.text);
    at = varint_put(at, record.payload.bytes.size << 1 | record.payload.lone_string);
    at = bytes_put(at, record.payload.bytes);
    if (key.notes.size)
        at = bytes_put(varint_put(at, key.notes.size), key.notes);
    merge->end = (size_t)(at - merge->out.data);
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
    struct row_cursor cursor = {0};
    merge->end = sizeof merge->header;
    for (row_id row; (row = (merge->request->first ? stack_next_record : rows_next)(
                          merge->source, &cursor, &merge->scratch));) {
        struct record record = rows_unpack(merge->source, row, &merge->scratch);
        if ((merge->scratch.failed || merge->header.record_count % CHECK_EVERY == 0) &&
            !may_go_on(merge, err))
            return false;
        count_record(merge, record.key);
        if (!write_record(merge, record, err))
            return false;
    }
    merge->header.records =
        (struct row_section){sizeof merge->header, merge->end - sizeof merge->header};
    return may_go_on(merge, err);
}

static bool write_name(struct merge *merge, struct text name, struct error *err)
{
    uint32_t size = (uint32_t)name.size;
    struct row_section place;
    if (!add_section(merge, &place, 1, sizeof size + size, err))
        return false;
    memcpy(merge->out.data + place.offset, &size, sizeof size);
    bytes_put(merge->out.data + place.offset + sizeof size, name);
    merge->header.names.size += place.size;
    return true;
}

static bool write_names(struct merge *merge, struct error *err)
{
    merge->header.names.offset = merge->end;
    bool written = write_name(merge, merge->source->key_separator, err);
    for (uint32_t column = 0; written && column < merge->header.column_count; column++)
        written = write_name(merge, merge->source->column_names[column], err);
    return written;
}

/* Leaves the index and the reverse index empty, and the latter as large as it can get. */
static bool write_sections(struct merge *merge, struct error *err)
{
    struct row_header *header = &merge->header;
    uint64_t buckets = index_bucket_count(merge->names, index_is_wide(merge->end));
    size_t slots = header->column_count - header->key_count;
    size_t reverse = 0;
    for (size_t i = 0; i < merge->source->layer_count; i++)
        reverse += row_image_of(merge->source)->layers[i].header->reverse.size;
    if (!add_section(merge, &header->buckets, CACHE_LINE, buckets * CACHE_LINE, err) ||
        !add_section(merge, &header->dictionary, 1, (slots + 1) * sizeof(uint32_t), err) ||
        !write_names(merge, err) ||
        !add_section(merge, &header->reverse, sizeof(struct sort_pair), reverse, err))
        return false;
    memcpy(merge->out.data, header, sizeof *header);
    merge->bytes.text = (struct text){merge->out.data, merge->end};
    merge->result = row_image_open(&(struct image_bytes *){&merge->bytes}, 1, err);
    return merge->result;
}

static bool fill_index(struct merge *merge, struct error *err)
{
    const struct row_layout *layer = row_top_layer(merge->result);
    const struct hash_index index = layer->index;
    struct sort_pair ring[LOOK_AHEAD];
    struct row_cursor cursor = {0};
    for (uint64_t step = 0; step < merge->header.record_count + LOOK_AHEAD; step++) {
        struct sort_pair *pending = &ring[step % LOOK_AHEAD];
        if (step >= LOOK_AHEAD)
            index_insert(&index, pending->major, pending->minor);
        if (step % CHECK_EVERY == 0 && !may_go_on(merge, err))
            return false;
        row_id row = stack_next_record(merge->result, &cursor, &merge->scratch);
        if (!row)
            continue;
        struct text key = rows_unpack_key(merge->result, row, &merge->scratch);
        *pending = (struct sort_pair){hash_text(key, index.seed), row};
        __builtin_prefetch(index_home(&index, pending->major), 1);
        struct text notes = record_at(layer->base + row).key.notes;
        for (struct key_note note; note_next(&notes, &note);)
            if (note_is_name(&note) && !text_equal(note.text, key))
                index_insert(&index, hash_text(note.text, index.seed), row);
    }
    return true;
}

/* Replaces the rows of the source in some pairs by those of the result. */
static void relocate(struct merge *merge, struct sort_pair *pairs, const row_id *rows, size_t count)
{
    struct text keys[IMAGE_WINDOW];
    merge->keys.size = 0;
    for (size_t i = 0; i < count; i++) {
        keys[i] = rows_unpack_key(merge->source, rows[i], &merge->scratch);
        buffer_append_text(&merge->keys, keys[i]);
    }
    if (!count || merge->keys.failed)
        return;
    const char *at = buffer_text(&merge->keys).data;
    for (size_t i = 0; i < count; i++)
        keys[i] = bytes_take(&at, keys[i].size);
    row_id found[IMAGE_WINDOW];
    rows_find_keys(merge->result, keys, count, found);
    for (size_t i = 0; i < count; i++)
        pairs[i].minor |= found[i];
}

/* The reverse indexes of the layers are sorted, so they are merged and nothing is sorted again. */
static bool fill_reverse_index(struct merge *merge, struct error *err)
{
    struct sort_pair *pairs = reverse_pairs(row_top_layer(merge->result));
    struct reverse_cursor cursor = {0};
    row_id rows[IMAGE_WINDOW];
    size_t count = 0;
    for (struct sort_pair value;
         rows_reverse_next_value(merge->source, &cursor, &value, &merge->scratch);) {
        for (row_id row; (row = rows_reverse_next(merge->source, &cursor, &merge->scratch));) {
            rows[count % IMAGE_WINDOW] = row;
            pairs[count++] = value;
            if (count % IMAGE_WINDOW)
                continue;
            relocate(merge, pairs + count - IMAGE_WINDOW, rows, IMAGE_WINDOW);
            if (!may_go_on(merge, err))
                return false;
        }
    }
    relocate(merge, pairs + count - count % IMAGE_WINDOW, rows, count % IMAGE_WINDOW);
    ((struct row_header *)merge->out.data)->reverse.size = count * sizeof *pairs;
    merge->end = merge->header.reverse.offset + count * sizeof *pairs;
    return may_go_on(merge, err);
}

struct layer *layers_merge(const struct merge_request *request, struct error *err)
{
    struct merge merge = {.request = request, .out.folder = request->folder};
    bool done = open_source(&merge, err) && write_records(&merge, err) &&
                write_sections(&merge, err) && fill_index(&merge, err) &&
                fill_reverse_index(&merge, err);
    if (merge.source)
        merge.source->ops->close(merge.source);
    if (merge.result)
        merge.result->ops->close(merge.result);
    buffer_free(&merge.scratch);
    buffer_free(&merge.keys);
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
