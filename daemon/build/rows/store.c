#include "daemon/build/rows/store.h"

#include <stdlib.h>

#include "proto/image/rows/hash.h"

static int compare_slots(const void *a, const void *b)
{
    return (int)((const struct value *)a)->slot - (int)((const struct value *)b)->slot;
}

void values_sort(struct value *values, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (values[i].slot < values[i - 1].slot) {
            qsort(values, count, sizeof *values, compare_slots);
            return;
        }
    }
}

void store_init(struct store *store, bool collected, uint64_t seed)
{
    *store =
        (struct store){.end = FIRST_RECORD, .collected = collected, .dictionary.values.seed = seed};
}

/* Room for `size` more bytes and the few varints that go with them, or NULL. */
ALWAYS_INLINE char *reserve(struct store *store, size_t size, struct error *err)
{
    size_t needed = store->end + size + 3 * VARINT_MAX;
    if (UNLIKELY(needed > store->memory.capacity) && !region_reserve(&store->memory, needed, err))
        return NULL;
    return store->memory.data + store->end;
}

ALWAYS_INLINE bool wrote_until(struct store *store, const char *end)
{
    store->end = (size_t)(end - store->memory.data);
    return true;
}

/* An entry's size is known only at its end, so one byte is left for it, which mostly suffices. */
ALWAYS_INLINE char *close_entry(char *start, char *end)
{
    size_t size = (size_t)(end - start) - 1;
    if (LIKELY(size << 1 < 0x80)) {
        *start = (char)(size << 1);
        return end;
    }
    char head[VARINT_MAX];
    size_t head_size = (size_t)(varint_put(head, size << 1) - head);
    memmove(start + head_size, start + 1, size);
    memcpy(start, head, head_size);
    return start + head_size + size;
}

ALWAYS_INLINE char *put_key(struct store *store, char *at, const struct row_key key)
{
    /* A fixed seed: when a build folds its repeats then depends on the data alone. */
    sketch_add(&store->keys, hash_text(key.text, 0));
    at = varint_put(at, key.text.size << 2 | (size_t)key.bare << 1 | (key.notes.size > 0));
    return bytes_put(at, key.text);
}

ALWAYS_INLINE char *put_lone_string(char *at, struct text string)
{
    return bytes_put(varint_put(at, string.size << 1 | 1), string);
}

ALWAYS_INLINE bool is_lone_string(const struct value *values, size_t count)
{
    return count == 1 && values->slot == 0 && values->string;
}

bool store_open_record(struct store *store, const struct row_key *key, struct error *err)
{
    char *at = reserve(store, key->text.size, err);
    if (!at)
        return false;
    at = put_key(store, at, *key);
    store->open_entry = (size_t)(at - store->memory.data);
    return wrote_until(store, at + store->collected);
}

bool store_add_row(struct store *store, const struct value *values, size_t count, struct error *err)
{
    size_t most = 0;
    for (size_t i = 0; i < count; i++)
        most += values[i].text.size + CELL_OVERHEAD;
    char *start = reserve(store, most, err);
    if (!start)
        return false;

    char *at = start + 1;
    uint32_t next_slot = 0;
    for (const struct value *value = values; value < values + count; value++) {
        uint32_t code;
        if (!dictionary_code(&store->dictionary, value, &code, err))
            return false;
        if (code == NO_CODE && is_lone_string(values, count))
            return wrote_until(store, put_lone_string(start, value->text));
        if (value->slot != next_slot)
            at = cell_put_gap(at, value->slot - next_slot);
        next_slot = value->slot + 1;
        at = code == NO_CODE ? cell_put_text(at, value) : cell_put_code(at, code);
    }
    return wrote_until(store, close_entry(start, at));
}

static bool add_tail(struct store *store, struct text notes, struct error *err)
{
    char *at = reserve(store, notes.size, err);
    if (!at)
        return false;
    if (store->collected)
        at = close_entry(store->memory.data + store->open_entry, at);
    if (notes.size)
        at = bytes_put(varint_put(at, notes.size), notes);
    for (struct note note; note_next(&notes, &note);) {
        store->other_names += note_is_name(&note);
        store->removals += note.kind == NOTE_REMOVED;
    }
    return wrote_until(store, at);
}

bool store_close_record(struct store *store, const struct row_key *key, uint64_t place,
                        struct error *err)
{
    if (UNLIKELY(key->notes.size || store->collected) && !add_tail(store, key->notes, err))
        return false;
    store->records++;
    return places_add(&store->places, place, err);
}

bool store_append(struct store *store, const struct row_key *key, const struct value *values,
                  size_t count, uint64_t place, struct error *err)
{
    /* The commonest large table, a key and a string of its own, takes one step. */
    if (!is_lone_string(values, count) || key->notes.size || store->collected ||
        !dictionary_passes(&store->dictionary, 0))
        return store_open_record(store, key, err) && store_add_row(store, values, count, err) &&
               store_close_record(store, key, place, err);
    struct text string = values->text;
    char *at = reserve(store, key->text.size + string.size, err);
    if (!at)
        return false;
    store->records++;
    wrote_until(store, put_lone_string(put_key(store, at, *key), string));
    return places_add(&store->places, place, err);
}

static bool copy_row(struct store *store, struct entry entry, const struct lexicon *lexicon,
                     struct value *values, struct error *err)
{
    struct cells cells = cells_of(entry);
    size_t count = 0;
    while (cells_next(&cells, lexicon, &values[count]))
        count++;
    return store_add_row(store, values, count, err);
}

bool store_copy_rows(struct store *store, struct entry entry, const struct lexicon *lexicon,
                     struct value *values, struct error *err)
{
    if (!store->collected)
        return copy_row(store, entry, lexicon, values, err);
    for (struct entry row; entry_next(&entry, &row);)
        if (!copy_row(store, row, lexicon, values, err))
            return false;
    return true;
}

uint64_t store_place_of(const struct store *store, uint64_t offset)
{
    struct places_walk walk = {.places = &store->places};
    const char *base = store->memory.data;
    for (const char *at = base + FIRST_RECORD; at < base + offset; at = record_at(at).end)
        places_next(&walk);
    return places_next(&walk);
}

void store_free(struct store *store)
{
    region_free(&store->memory);
    dictionary_free(&store->dictionary);
    region_free(&store->places.runs);
}
