#include "daemon/build/rows/reverse.h"

#include "daemon/build/rows/encode.h"
#include "proto/image/rows/stored_key.h"
#include "proto/json_scan.h"
#include "proto/number.h"

/* Below its value's hash, a pair has the record's offset, and then this bit if the value is the
 * very text of the record's cell. */
enum { WHOLE_CELL = 1 };

/* How many rows are read between two looks at `cancelled`. */
enum { CANCEL_CHECK_EVERY = 4096 };

static uint64_t record_of(struct sort_pair pair)
{
    return (pair.minor & GROUP_COUNT_MASK) >> 1;
}

/* A walk over the values of rows, which passes each to `take`: to pair it or to find it. */
struct value_walk {
    const struct row_layout *layer;
    struct value_pairs *pairs;
    struct buffer cell;
    struct buffer text;
    uint64_t record;
    const char *whole_cell; /* where the text of the row's one cell starts, or NULL */
    void (*take)(struct value_walk *walk, struct text value);
    struct sort_pair sought;
    struct error *err;
    bool failed;
};

static void take_pair(struct value_walk *walk, struct text value)
{
    struct value_pairs *pairs = walk->pairs;
    size_t size = (pairs->count + 1) * sizeof(struct sort_pair);
    if (size > pairs->memory.capacity)
        walk->failed = walk->failed || !region_reserve(&pairs->memory, size, walk->err);
    if (walk->failed)
        return;
    struct sort_pair pair = reverse_hash(value, walk->layer->index.seed);
    pair.minor = (pair.minor & ~GROUP_COUNT_MASK) | walk->record << 1 |
                 (value.data == walk->whole_cell ? WHOLE_CELL : 0);
    ((struct sort_pair *)pairs->memory.data)[pairs->count++] = pair;
}

static void take_sought(struct value_walk *walk, struct text value)
{
    if (reverse_same_value(reverse_hash(value, walk->layer->index.seed), walk->sought))
        error_quote(walk->pairs->shared_value, value);
}

static void walk_scanned(struct value_walk *walk, const struct scanned *value)
{
    if (value->kind == SCAN_NULL)
        return;
    struct text text = value->text;
    if (value->kind == SCAN_STRING && value->escaped) {
        walk->text.size = 0;
        scanned_append_text(&walk->text, value);
        text = buffer_text(&walk->text);
    }
    walk->take(walk, text);
    if (value->kind != SCAN_NUMBER)
        return;
    walk->text.size = 0;
    if (number_append_respelled(&walk->text, text))
        walk->take(walk, buffer_text(&walk->text));
}

static void walk_value(struct value_walk *walk, const struct cell_value *value)
{
    struct text text = value->text;
    struct scanned scanned = {text_is(text, "null") ? SCAN_NULL : SCAN_NUMBER, false, text};
    if (value->string)
        scanned = (struct scanned){SCAN_STRING, memchr(text.data, '\\', text.size), text};
    if (value->string || text.data[0] != '[') {
        walk_scanned(walk, &scanned);
        return;
    }
    struct scanner scanner = scanner_over(text);
    scanner.max_nesting = SCAN_DEEPEST;
    scan_take(&scanner, '[');
    for (bool first = true;
         scan_element(&scanner, first) == SCAN_OK && scan_value(&scanner, &scanned) == SCAN_OK;
         first = false)
        walk_scanned(walk, &scanned);
}

static void walk_payload(struct value_walk *walk, struct payload payload, uint32_t slot)
{
    const struct dictionary *dictionary = &walk->layer->dictionary;
    struct cell_reader cells = cells_of(payload);
    struct cell_value value;
    if (!cells_seek(&cells, dictionary, slot, &value))
        return;
    const struct codec *codec = cells_codec(&cells, dictionary, &value);
    if (codec) {
        walk->cell.size = 0;
        codec_append(&walk->cell, codec, value.text);
        value.text = buffer_text(&walk->cell);
    }
    walk->whole_cell = walk->layer->header->flags & IMAGE_COLLECTED ? NULL : value.text.data;
    if (!walk->cell.failed)
        walk_value(walk, &value);
}

/* Returns the next record's offset. */
static uint64_t walk_record(struct value_walk *walk, uint64_t offset)
{
    const struct row_layout *layer = walk->layer;
    uint32_t column = layer->header->value_column;
    struct record record = record_at(layer->base + offset);
    walk->record = offset;
    if (column < layer->style.parts) {
        char room[PIECE_ROOM];
        struct row_key key = layer_spelled_key(layer, offset, room);
        walk->take(walk, key_part_at(&layer->style, &key, column).text);
    } else if (layer->header->flags & IMAGE_COLLECTED) {
        for (struct payload payload; payload_next(&record.payload, &payload);)
            walk_payload(walk, payload, column - layer->style.parts);
    } else {
        walk_payload(walk, record.payload, column - layer->style.parts);
    }
    return (uint64_t)(record.end - layer->base);
}

static bool walk_all(struct value_walk *walk, const atomic_bool *cancelled)
{
    struct row_section records = walk->layer->header->records;
    for (uint64_t offset = records.offset, count = 0;
         !walk->failed && offset < records.offset + records.size; count++) {
        if (count % CANCEL_CHECK_EVERY == 0 && cancelled && *cancelled)
            return error_set(walk->err, ERROR_CANCELLED, "the merge was cancelled");
        offset = walk_record(walk, offset);
    }
    return !walk->failed;
}

/* A row may have one value several times. */
static uint64_t drop_repeats(struct sort_pair *pairs, uint64_t count)
{
    uint64_t kept = 0;
    for (uint64_t i = 0; i < count; i++)
        if (!kept || memcmp(&pairs[kept - 1], &pairs[i], sizeof *pairs) != 0)
            pairs[kept++] = pairs[i];
    return kept;
}

enum { CHUNK = 7 };

/* A few bytes of a key and then how many they are, as a number that sorts as they do. */
static uint64_t chunk_of(struct text key, size_t start)
{
    size_t size = key.size - start < CHUNK ? key.size - start : CHUNK;
    uint64_t chunk = size;
    for (size_t i = 0; i < size; i++)
        chunk |= (uint64_t)(uint8_t)key.data[start + i] << 8 * (CHUNK - i);
    return chunk;
}

/* Sorts pairs whose keys agree before `start`, a chunk at a time. It overwrites `major`. */
static void sort_by_key(const struct row_layout *layer, struct sort_pair *pairs, size_t count,
                        size_t start)
{
    /* A short chunk means that the keys have ended, so the tied ones are equal. */
    while (count > 1 && (start == 0 || (uint8_t)pairs[0].major == CHUNK)) {
        for (size_t i = 0; i < count; i++) {
            char room[PIECE_ROOM];
            struct row_key key = layer_spelled_key(layer, record_of(pairs[i]), room);
            pairs[i].major = chunk_of(key_spelling(&key), start);
        }
        pairs_sort(pairs, count);
        start += CHUNK;
        /* The loop takes the last run of ties, so that a long common prefix does not recurse. */
        size_t first = 0;
        for (size_t i = 1; i < count; i++) {
            if (pairs[i].major != pairs[first].major) {
                sort_by_key(layer, pairs + first, i - first, start);
                first = i;
            }
        }
        pairs += first;
        count -= first;
    }
}

/* How many pairs have the first one's value. */
static uint64_t count_sharing(const struct sort_pair *first, const struct sort_pair *end)
{
    const struct sort_pair *next = first + 1;
    while (next < end && reverse_same_value(*first, *next))
        next++;
    return (uint64_t)(next - first);
}

static void note_shared(struct value_walk *walk, const struct sort_pair sharing[2])
{
    walk->pairs->shared[0] = record_of(sharing[0]);
    walk->pairs->shared[1] = record_of(sharing[1]);
    walk->take = take_sought;
    walk->sought = sharing[0];
    walk_record(walk, record_of(sharing[0]));
}

/* By value, and the rows of one value by key. */
static void sort_pairs(struct value_walk *walk)
{
    struct value_pairs *pairs = walk->pairs;
    struct sort_pair *first = (struct sort_pair *)pairs->memory.data;
    pairs_sort(first, pairs->count);
    pairs->count = drop_repeats(first, pairs->count);
    const struct sort_pair *end = first + pairs->count;
    for (uint64_t count; first < end; first += count) {
        if ((count = count_sharing(first, end)) == 1)
            continue;
        if (!pairs->shared[0])
            note_shared(walk, first);
        uint64_t hash = first->major;
        sort_by_key(walk->layer, first, count, 0);
        for (uint64_t i = 0; i < count; i++)
            first[i].major = hash;
    }
}

bool reverse_collect(struct value_pairs *pairs, const struct row_layout *layer,
                     const atomic_bool *cancelled, struct error *err)
{
    if (!(layer->header->flags & IMAGE_REVERSIBLE) || layer->header->value_column == NO_COLUMN)
        return true;
    struct value_walk walk = {.layer = layer, .pairs = pairs, .take = take_pair, .err = err};
    bool done = walk_all(&walk, cancelled);
    if (done && pairs->count)
        sort_pairs(&walk);
    done = done && (!(walk.cell.failed || walk.text.failed) || error_no_memory(err));
    buffer_free(&walk.cell);
    buffer_free(&walk.text);
    return done;
}

static bool needs_group(const struct sort_pair *first, uint64_t count)
{
    return count > 1 || !(first->minor & WHOLE_CELL);
}

/* Returns the group's end. */
static char *put_group(char *at, const struct sort_pair *first, uint64_t count, size_t row_size)
{
    struct sort_pair head = {first->major, (first->minor & ~GROUP_COUNT_MASK) | count};
    at = mempcpy(at, &head, sizeof head);
    for (uint64_t i = 0; i < count; i++)
        at = mempcpy(at, &(uint64_t){htole64(record_of(first[i]))}, row_size);
    return at;
}

bool reverse_write(const struct value_pairs *pairs, struct region *layer, size_t *end,
                   struct error *err)
{
    if (!pairs->count)
        return true;
    const struct sort_pair *all = (const struct sort_pair *)pairs->memory.data;
    const struct sort_pair *last = all + pairs->count;
    struct row_layout layout = row_layout_at(layer->data);
    size_t row_size = reverse_row_size(&layout);
    uint64_t values = 0;
    uint64_t groups_size = 0;
    uint64_t count;
    for (const struct sort_pair *first = all; first < last; first += count, values++)
        if (needs_group(first, count = count_sharing(first, last)))
            groups_size += sizeof *first + count * row_size;

    size_t start = align_up(*end, CACHE_LINE);
    uint64_t buckets = index_bucket_count(values, false);
    if (index_is_wide(start + buckets * CACHE_LINE + groups_size))
        buckets = index_bucket_count(values, true);
    size_t groups = start + buckets * CACHE_LINE;
    if ((groups + groups_size) >> OFFSET_BITS)
        return error_set(err, ERROR_BAD_DATA, "the rows and their `reverse` index pass 1 TiB");
    if (!region_reserve(layer, groups + groups_size, err))
        return false;
    memset(layer->data + *end, 0, groups - *end);
    *end = groups + groups_size;
    struct row_header *header = (struct row_header *)layer->data;
    header->reverse = (struct row_section){start, *end - start};
    header->reverse_buckets = buckets;

    const struct hash_index index = reverse_index_of(layer->data, header);
    char *at = layer->data + groups;
    for (const struct sort_pair *first = all; first < last; first += count) {
        bool grouped = needs_group(first, count = count_sharing(first, last));
        index_insert(&index, first->major,
                     grouped ? (uint64_t)(at - layer->data) : record_of(*first));
        if (grouped)
            at = put_group(at, first, count, row_size);
    }
    return true;
}
