/*
 * The reverse index: a sorted pair for each value that a row has.
 *
 *     major: 64 bits of the value's hash     minor: 24 more bits of it | the row, in 40 bits
 *
 * The value itself is not kept again. With 88 bits under a secret seed, the chance that two of a
 * hundred million values are taken for one is about 1 in 60 billion. A value's pairs are in the
 * order of their keys. Null is no value, an array stands for its elements, and a number such
 * as 5.0 is also indexed as 5.
 */
#include "daemon/build/rows/draft.h"
#include "proto/image/rows/hash.h"
#include "proto/json_scan.h"
#include "proto/number.h"

#define ROW_MASK ((UINT64_C(1) << OFFSET_BITS) - 1)

static struct pair pair_for(const struct row_layout *layout, struct text value, row_id row)
{
    XXH128_hash_t hash = XXH3_128bits_withSeed(value.data, value.size, layout->index.seed);
    return (struct pair){hash.high64, (hash.low64 & ~ROW_MASK) | row};
}

static bool same_value(struct pair a, struct pair b)
{
    return a.major == b.major && (a.minor ^ b.minor) <= ROW_MASK;
}

/* How many pairs come before those of the sought value or, if `inclusive`, up to their end. */
static uint64_t count_before(const struct pair *pairs, uint64_t count, struct pair sought,
                             bool inclusive)
{
    uint64_t low = 0;
    while (low < count) {
        uint64_t middle = low + (count - low) / 2;
        struct pair pair = pairs[middle];
        bool less =
            pair.major != sought.major ? pair.major < sought.major : pair.minor < sought.minor;
        if (same_value(pair, sought) ? inclusive : less)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

static struct pair *pairs_of(const struct row_layout *layout)
{
    return (struct pair *)(layout->base + layout->header->reverse.offset);
}

uint64_t rows_reverse_find(const struct image *table, struct text value, uint64_t *first,
                           struct buffer *scratch)
{
    (void)scratch;
    const struct row_layout *layout = row_layout_of(table);
    uint64_t count = layout->header->reverse.size / sizeof(struct pair);
    struct pair sought = pair_for(layout, value, NO_ROW);
    *first = count_before(pairs_of(layout), count, sought, false);
    return count_before(pairs_of(layout), count, sought, true) - *first;
}

row_id rows_reverse_row(const struct image *table, uint64_t position)
{
    return pairs_of(row_layout_of(table))[position].minor & ROW_MASK;
}

/* A walk over the values of rows. */
struct harvest {
    struct row_layout layout;
    struct buffer *scratch;
    unsigned max_nesting;
    row_id row;
    void (*take)(struct harvest *harvest, struct text value);
    uint64_t count;
    struct pair sought;
    char found[QUOTED_SIZE];
};

static void take_count(struct harvest *harvest, struct text value)
{
    (void)value;
    harvest->count++;
}

static void take_pair(struct harvest *harvest, struct text value)
{
    pairs_of(&harvest->layout)[harvest->count++] = pair_for(&harvest->layout, value, harvest->row);
}

static void take_sought(struct harvest *harvest, struct text value)
{
    if (same_value(pair_for(&harvest->layout, value, NO_ROW), harvest->sought))
        error_quote(harvest->found, value);
}

static void harvest_scanned(struct harvest *harvest, const struct scanned *value)
{
    if (value->kind == SCAN_NULL)
        return;
    struct text text = value->text;
    if (value->kind == SCAN_STRING && value->escaped) {
        harvest->scratch->size = 0;
        scanned_append_text(harvest->scratch, value);
        text = buffer_text(harvest->scratch);
    }
    harvest->take(harvest, text);
    if (value->kind != SCAN_NUMBER)
        return;
    harvest->scratch->size = 0;
    if (number_append_respelled(harvest->scratch, text))
        harvest->take(harvest, buffer_text(harvest->scratch));
}

static void harvest_value(struct harvest *harvest, const struct value *value)
{
    struct text text = value->text;
    struct scanned scanned = {text_is(text, "null") ? SCAN_NULL : SCAN_NUMBER, false, text};
    if (value->string)
        scanned = (struct scanned){SCAN_STRING, memchr(text.data, '\\', text.size), text};
    if (value->string || text.data[0] != '[') {
        harvest_scanned(harvest, &scanned);
        return;
    }
    struct scanner scanner = scanner_over(text);
    scanner.max_nesting = harvest->max_nesting;
    scan_take(&scanner, '[');
    for (bool first = true;
         scan_element(&scanner, first) == SCAN_OK && scan_value(&scanner, &scanned) == SCAN_OK;
         first = false)
        harvest_scanned(harvest, &scanned);
}

static void harvest_entry(struct harvest *harvest, struct entry entry, uint32_t slot)
{
    struct cells cells = cells_of(entry);
    struct value value;
    if (cells_seek(&cells, &harvest->layout.lexicon, slot, &value))
        harvest_value(harvest, &value);
}

/* Returns the next row. */
static row_id harvest_row(struct harvest *harvest, row_id row)
{
    const struct row_layout *layout = &harvest->layout;
    uint32_t column = layout->header->value_column;
    struct record record = record_at(layout->base + row);
    harvest->row = row;
    if (column < layout->style.parts) {
        harvest->take(harvest, key_part_at(&layout->style, &record.key, column).text);
    } else if (layout->header->flags & IMAGE_COLLECTED) {
        for (struct entry entry; entry_next(&record.entry, &entry);)
            harvest_entry(harvest, entry, column - layout->style.parts);
    } else {
        harvest_entry(harvest, record.entry, column - layout->style.parts);
    }
    return (row_id)(record.end - layout->base);
}

static void harvest_all(struct harvest *harvest, const struct store *store,
                        void (*take)(struct harvest *, struct text))
{
    harvest->layout = row_layout_at(store->memory.data);
    harvest->take = take;
    harvest->count = 0;
    for (row_id row = FIRST_RECORD; row < store->end;)
        row = harvest_row(harvest, row);
}

static struct text spelling_at(const char *base, struct pair pair)
{
    struct record record = record_at(base + (pair.minor & ROW_MASK));
    return key_spelling(&record.key);
}

static bool refuse_shared(const struct draft *draft, struct harvest *harvest,
                          const struct pair pairs[2], struct error *err)
{
    const struct store *store = &draft->store;
    harvest->take = take_sought;
    harvest->sought = pairs[0];
    harvest_row(harvest, pairs[0].minor & ROW_MASK);
    return error_set(err, ERROR_BAD_DATA,
                     "%s: the key %s has the value %s, and so has %s at %s; correct one of them, "
                     "or turn `unique_values` off",
                     PLACE_TEXT(&draft->files, store_place_of(store, pairs[1].minor & ROW_MASK)),
                     QUOTED(spelling_at(store->memory.data, pairs[1])), harvest->found,
                     QUOTED(spelling_at(store->memory.data, pairs[0])),
                     PLACE_TEXT(&draft->files, store_place_of(store, pairs[0].minor & ROW_MASK)));
}

/* A row may have one value several times. */
static uint64_t drop_repeats(struct pair *pairs, uint64_t count)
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
static void sort_by_key(const char *base, struct pair *pairs, size_t count, size_t start)
{
    /* After a short chunk the keys have ended, and so are spelled alike. */
    while (count > 1 && (start == 0 || (uint8_t)pairs[0].major == CHUNK)) {
        for (size_t i = 0; i < count; i++)
            pairs[i].major = chunk_of(spelling_at(base, pairs[i]), start);
        pairs_sort(pairs, count);
        start += CHUNK;
        /* The last run of ties is left to the loop, so a long common start takes no stack. */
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

static void sort_value_by_key(const char *base, struct pair *pairs, size_t count)
{
    uint64_t hash = pairs[0].major;
    sort_by_key(base, pairs, count, 0);
    for (size_t i = 0; i < count; i++)
        pairs[i].major = hash;
}

bool draft_reverse(struct draft *draft, struct error *err)
{
    struct store *store = &draft->store;
    struct harvest harvest = {.scratch = &draft->scratch, .max_nesting = draft->limits->nesting};
    harvest_all(&harvest, store, take_count);
    size_t end = harvest.layout.header->reverse.offset + harvest.count * sizeof(struct pair);
    if (!region_reserve(&store->memory, end, err))
        return false;
    harvest_all(&harvest, store, take_pair);
    if (draft->scratch.failed)
        return error_no_memory(err);

    struct pair *pairs = pairs_of(&harvest.layout);
    pairs_sort(pairs, harvest.count);
    uint64_t count = drop_repeats(pairs, harvest.count);
    for (uint64_t first = 0, shared; first < count; first += shared) {
        for (shared = 1; first + shared < count && same_value(pairs[first], pairs[first + shared]);)
            shared++;
        if (shared > 1 && draft->rules->unique_values)
            return refuse_shared(draft, &harvest, pairs + first, err);
        sort_value_by_key(store->memory.data, pairs + first, shared);
    }
    ((struct row_header *)store->memory.data)->reverse.size = count * sizeof *pairs;
    return true;
}
