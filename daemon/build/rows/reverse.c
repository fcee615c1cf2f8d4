/* Builds the reverse index (proto/image/rows/reverse.h), and enforces `unique_values`. */
#include "daemon/build/rows/draft.h"
#include "proto/json_scan.h"
#include "proto/number.h"

/* A walk over the values of rows, which passes each to `take`: to count, to index or to find it. */
struct value_walk {
    struct row_layout layout;
    struct buffer *scratch;
    unsigned max_nesting;
    row_id row;
    void (*take)(struct value_walk *walk, struct text value);
    uint64_t count;
    struct sort_pair sought;
    char found[QUOTED_SIZE];
};

static void take_count(struct value_walk *walk, struct text value)
{
    (void)value;
    walk->count++;
}

static void take_pair(struct value_walk *walk, struct text value)
{
    reverse_pairs(&walk->layout)[walk->count++] = reverse_pair(&walk->layout, value, walk->row);
}

static void take_sought(struct value_walk *walk, struct text value)
{
    if (reverse_same_value(reverse_pair(&walk->layout, value, NO_ROW), walk->sought))
        error_quote(walk->found, value);
}

static void walk_scanned(struct value_walk *walk, const struct scanned *value)
{
    if (value->kind == SCAN_NULL)
        return;
    struct text text = value->text;
    if (value->kind == SCAN_STRING && value->escaped) {
        walk->scratch->size = 0;
        scanned_append_text(walk->scratch, value);
        text = buffer_text(walk->scratch);
    }
    walk->take(walk, text);
    if (value->kind != SCAN_NUMBER)
        return;
    walk->scratch->size = 0;
    if (number_append_respelled(walk->scratch, text))
        walk->take(walk, buffer_text(walk->scratch));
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
    scanner.max_nesting = walk->max_nesting;
    scan_take(&scanner, '[');
    for (bool first = true;
         scan_element(&scanner, first) == SCAN_OK && scan_value(&scanner, &scanned) == SCAN_OK;
         first = false)
        walk_scanned(walk, &scanned);
}

static void walk_payload(struct value_walk *walk, struct payload payload, uint32_t slot)
{
    struct cell_reader cells = cells_of(payload);
    struct cell_value value;
    if (cells_seek(&cells, &walk->layout.dictionary, slot, &value))
        walk_value(walk, &value);
}

/* Returns the next row. */
static row_id walk_row(struct value_walk *walk, row_id row)
{
    const struct row_layout *layout = &walk->layout;
    uint32_t column = layout->header->value_column;
    struct record record = record_at(layout->base + row);
    walk->row = row;
    if (column < layout->style.parts) {
        walk->take(walk, key_part_at(&layout->style, &record.key, column).text);
    } else if (layout->header->flags & IMAGE_COLLECTED) {
        for (struct payload payload; payload_next(&record.payload, &payload);)
            walk_payload(walk, payload, column - layout->style.parts);
    } else {
        walk_payload(walk, record.payload, column - layout->style.parts);
    }
    return (row_id)(record.end - layout->base);
}

static void walk_all(struct value_walk *walk, const struct record_list *records,
                     void (*take)(struct value_walk *, struct text))
{
    walk->layout = row_layout_at(records->memory.data);
    walk->take = take;
    walk->count = 0;
    for (row_id row = FIRST_RECORD; row < records->end;)
        row = walk_row(walk, row);
}

static struct text spelling_at(const char *base, struct sort_pair pair)
{
    struct record record = record_at(base + (pair.minor & ROW_MASK));
    return key_spelling(&record.key);
}

static bool refuse_shared(const struct draft *draft, struct value_walk *walk,
                          const struct sort_pair pairs[2], struct error *err)
{
    walk->take = take_sought;
    walk->sought = pairs[0];
    walk_row(walk, pairs[0].minor & ROW_MASK);
    return error_set(err, ERROR_BAD_DATA,
                     "%s: the key %s has the value %s, and so has %s at %s; correct one of them, "
                     "or turn `unique_values` off",
                     RECORD_LINE(draft, pairs[1].minor & ROW_MASK),
                     QUOTED(spelling_at(walk->layout.base, pairs[1])), walk->found,
                     QUOTED(spelling_at(walk->layout.base, pairs[0])),
                     RECORD_LINE(draft, pairs[0].minor & ROW_MASK));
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
static void sort_by_key(const char *base, struct sort_pair *pairs, size_t count, size_t start)
{
    /* A short chunk means that the keys have ended, so the tied ones are equal. */
    while (count > 1 && (start == 0 || (uint8_t)pairs[0].major == CHUNK)) {
        for (size_t i = 0; i < count; i++)
            pairs[i].major = chunk_of(spelling_at(base, pairs[i]), start);
        pairs_sort(pairs, count);
        start += CHUNK;
        /* The loop takes the last run of ties, so that a long common prefix does not recurse. */
        size_t first = 0;
        for (size_t i = 1; i < count; i++) {
            if (pairs[i].major != pairs[first].major) {
                sort_by_key(base, pairs + first, i - first, start);
                first = i;
            }
        }
        pairs += first;
        count -= first;
    }
}

static void sort_value_by_key(const char *base, struct sort_pair *pairs, size_t count)
{
    uint64_t hash = pairs[0].major;
    sort_by_key(base, pairs, count, 0);
    for (size_t i = 0; i < count; i++)
        pairs[i].major = hash;
}

bool draft_reverse(struct draft *draft, struct error *err)
{
    struct record_list *records = &draft->records;
    struct value_walk walk = {.scratch = &draft->scratch, .max_nesting = draft->limits->nesting};
    walk_all(&walk, records, take_count);
    size_t end = walk.layout.header->reverse.offset + walk.count * sizeof(struct sort_pair);
    if (!region_reserve(&records->memory, end, err))
        return false;
    walk_all(&walk, records, take_pair);
    if (draft->scratch.failed)
        return error_no_memory(err);

    struct sort_pair *pairs = reverse_pairs(&walk.layout);
    pairs_sort(pairs, walk.count);
    uint64_t count = drop_repeats(pairs, walk.count);
    for (uint64_t first = 0, shared; first < count; first += shared) {
        for (shared = 1;
             first + shared < count && reverse_same_value(pairs[first], pairs[first + shared]);)
            shared++;
        if (shared > 1 && draft->rules->unique_values)
            return refuse_shared(draft, &walk, pairs + first, err);
        sort_value_by_key(records->memory.data, pairs + first, shared);
    }
    ((struct row_header *)records->memory.data)->reverse.size = count * sizeof *pairs;
    return true;
}
