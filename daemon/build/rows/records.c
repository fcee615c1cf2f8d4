#include "daemon/build/rows/records.h"

#include <stdlib.h>

#include "proto/image/rows/row_hash.h"

static int compare_slots(const void *a, const void *b)
{
    return (int)((const struct cell_value *)a)->slot - (int)((const struct cell_value *)b)->slot;
}

void values_sort(struct cell_value *values, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (values[i].slot < values[i - 1].slot) {
            qsort(values, count, sizeof *values, compare_slots);
            return;
        }
    }
}

void records_init(struct record_list *records, bool collected, uint64_t seed, const char *folder)
{
    *records = (struct record_list){
        .memory.folder = folder,
        .end = FIRST_RECORD,
        .collected = collected,
        .dictionary.values = {.texts.folder = folder, .seed = seed},
        .lines.runs.folder = folder,
    };
}

/* Room for `size` more bytes and the few varints that go with them, or NULL. */
ALWAYS_INLINE char *reserve(struct record_list *records, size_t size, struct error *err)
{
    size_t needed = records->end + size + 3 * VARINT_MAX;
    if (UNLIKELY(needed > records->memory.capacity) &&
        !region_reserve(&records->memory, needed, err))
        return NULL;
    return records->memory.data + records->end;
}

ALWAYS_INLINE bool wrote_until(struct record_list *records, const char *end)
{
    records->end = (size_t)(end - records->memory.data);
    return true;
}

/* The hash has no random seed, so the moments of deduplication depend on the data alone. */
ALWAYS_INLINE uint64_t count_key(struct record_list *records, const struct row_key *key)
{
    uint64_t hash = row_hash_key(key->text, key->bare);
    sketch_add(&records->keys, hash);
    return row_hash_notes(hash, key->notes);
}

ALWAYS_INLINE char *put_key_head(char *at, const struct row_key key)
{
    return varint_put(at, key.text.size << 2 | (size_t)key.bare << 1 | (key.notes.size > 0));
}

ALWAYS_INLINE char *put_key(struct record_list *records, char *at, const struct row_key key)
{
    if (!records->dictionary.is_off)
        records->open_hash = count_key(records, &key);
    return bytes_put(put_key_head(at, key), key.text);
}

ALWAYS_INLINE void hash_values(struct record_list *records, const struct cell_value *values,
                               size_t count)
{
    if (records->dictionary.is_off)
        return;
    uint64_t hash = records->collected ? row_hash_file_row(records->open_hash) : records->open_hash;
    for (size_t i = 0; i < count; i++)
        hash = row_hash_cell(hash, &values[i]);
    records->open_hash = hash;
}

/* All of a cell but its text, which follows unless it has a code. */
ALWAYS_INLINE char *put_cell_head(char *at, const struct cell_value *value, uint32_t code,
                                  uint32_t *next_slot)
{
    if (UNLIKELY(value->slot != *next_slot))
        at = cell_put_gap(at, value->slot - *next_slot);
    *next_slot = value->slot + 1;
    return code == NO_CODE ? cell_put_head(at, value->text.size, value->string)
                           : cell_put_code(at, code);
}

ALWAYS_INLINE bool is_lone_string(const struct cell_value *values, size_t count)
{
    return count == 1 && values->slot == 0 && values->string;
}

bool records_open(struct record_list *records, const struct row_key *key, struct error *err)
{
    char *at = reserve(records, key->text.size, err);
    if (!at)
        return false;
    at = put_key(records, at, *key);
    records->open_payload = (size_t)(at - records->memory.data);
    return wrote_until(records, at + records->collected);
}

bool records_add_row(struct record_list *records, const struct cell_value *values, size_t count,
                     struct error *err)
{
    size_t most = 0;
    for (size_t i = 0; i < count; i++)
        most += values[i].text.size + CELL_OVERHEAD;
    char *start = reserve(records, most, err);
    if (!start)
        return false;

    hash_values(records, values, count);
    char *at = start + 1;
    uint32_t next_slot = 0;
    for (const struct cell_value *value = values; value < values + count; value++) {
        uint32_t code;
        if (!dictionary_code(&records->dictionary, value, &code, err))
            return false;
        if (code == NO_CODE && is_lone_string(values, count))
            return wrote_until(records, payload_put_lone_string(start, value->text));
        at = put_cell_head(at, value, code, &next_slot);
        if (code == NO_CODE)
            at = bytes_put(at, value->text);
    }
    return wrote_until(records, payload_close(start, at));
}

static char *put_notes(struct record_list *records, char *at, struct text notes)
{
    at = bytes_put(varint_put(at, notes.size), notes);
    for (struct key_note note; note_next(&notes, &note);) {
        records->other_names += note_is_name(&note);
        records->removals += note.kind == NOTE_REMOVED;
    }
    return at;
}

static bool add_tail(struct record_list *records, struct text notes, struct error *err)
{
    char *at = reserve(records, notes.size, err);
    if (!at)
        return false;
    if (records->collected)
        at = payload_close(records->memory.data + records->open_payload, at);
    return wrote_until(records, notes.size ? put_notes(records, at, notes) : at);
}

bool records_close(struct record_list *records, const struct row_key *key, uint64_t input_line,
                   struct error *err)
{
    if (UNLIKELY(key->notes.size || records->collected) && !add_tail(records, key->notes, err))
        return false;
    records->count++;
    records->sum += key_is_removal(key) ? 0 : records->open_hash;
    return line_map_add(&records->lines, input_line, err);
}

bool records_append(struct record_list *records, const struct row_key *key,
                    const struct cell_value *values, size_t count, uint64_t input_line,
                    struct error *err)
{
    /* A fast path for the commonest large table: a key and one string that has no code. */
    if (!is_lone_string(values, count) || key->notes.size || records->collected ||
        !dictionary_skips(&records->dictionary, 0))
        return records_open(records, key, err) && records_add_row(records, values, count, err) &&
               records_close(records, key, input_line, err);
    struct text string = values->text;
    char *at = reserve(records, key->text.size + string.size, err);
    if (!at)
        return false;
    records->count++;
    wrote_until(records, payload_put_lone_string(put_key(records, at, *key), string));
    hash_values(records, values, 1);
    records->sum += records->open_hash;
    return line_map_add(&records->lines, input_line, err);
}

/* A column at a time, the hashes of different rows do not wait for each other. */
static __attribute__((flatten)) void hash_batch(struct record_list *records,
                                                const struct value_batch *batch)
{
    const size_t count = batch->count;
    uint64_t hashes[BATCH_ROWS];
    for (size_t i = 0; i < count; i++)
        hashes[i] = count_key(records, &batch->keys[i]);
    const struct cell_value *value = batch->values;
    for (size_t column = 0; column < batch->width; column++)
        for (size_t i = 0; i < count; i++)
            hashes[i] = row_hash_cell(hashes[i], value++);
    for (size_t i = 0; i < count; i++)
        records->sum += hashes[i];
}

/* It reads and writes up to BATCH_PADDING bytes too many, which saves telling sizes apart. */
ALWAYS_INLINE char *put_padded(char *at, struct text text)
{
    memcpy(at, text.data, BATCH_PADDING);
    for (size_t done = BATCH_PADDING; done < text.size; done += BATCH_PADDING)
        memcpy(at + done, text.data + done, BATCH_PADDING);
    return at + text.size;
}

ALWAYS_INLINE char *put_payload(char *start, const struct value_batch *batch, size_t row,
                                const uint32_t *codes)
{
    if (is_lone_string(&batch->values[row], batch->width) && codes[row] == NO_CODE)
        return payload_put_lone_string(start, batch->values[row].text);
    char *at = start + 1;
    uint32_t next_slot = 0;
    for (size_t cell = row; cell < batch->width * batch->count; cell += batch->count) {
        const struct cell_value value = batch->values[cell];
        const uint32_t code = codes[cell];
        at = put_cell_head(at, &value, code, &next_slot);
        if (code == NO_CODE)
            at = put_padded(at, value.text);
    }
    return payload_close(start, at);
}

static char *put_batch(struct record_list *records, char *at, const struct value_batch batch,
                       const uint32_t *codes)
{
    for (size_t row = 0; row < batch.count; row++) {
        const struct row_key key = batch.keys[row];
        at = put_payload(put_padded(put_key_head(at, key), key.text), &batch, row, codes);
        if (key.notes.size)
            at = put_notes(records, at, key.notes);
    }
    return at;
}

bool records_append_batch(struct record_list *records, const struct value_batch *batch,
                          uint64_t first_line, struct error *err)
{
    const size_t count = batch->count;
    const size_t cells = batch->width * count;
    /* A key's heads take less than two cells' do, which leaves room for the padding. */
    char *at = reserve(records, batch->size + (2 * count + cells) * CELL_OVERHEAD, err);
    if (!at || !region_reserve(&records->batch_codes, (cells + 1) * sizeof(uint32_t), err))
        return false;
    uint32_t *codes = (uint32_t *)records->batch_codes.data;
    for (size_t i = 0; i < batch->width; i++)
        if (!dictionary_code_column(&records->dictionary, batch->values + i * count, count,
                                    &batch->columns[i], codes + i * count, err))
            return false;
    hash_batch(records, batch);
    wrote_until(records, put_batch(records, at, *batch, codes));
    records->count += count;
    return line_map_add_run(&records->lines, first_line, count, err);
}

static bool copy_row(struct record_list *records, struct payload payload,
                     const struct dictionary *dictionary, struct cell_value *values,
                     struct error *err)
{
    struct cell_reader cells = cells_of(payload);
    size_t count = 0;
    while (cells_next(&cells, dictionary, &values[count]))
        count++;
    return records_add_row(records, values, count, err);
}

bool records_copy_rows(struct record_list *records, struct payload payload,
                       const struct dictionary *dictionary, struct cell_value *values,
                       struct error *err)
{
    if (!records->collected)
        return copy_row(records, payload, dictionary, values, err);
    for (struct payload row; payload_next(&payload, &row);)
        if (!copy_row(records, row, dictionary, values, err))
            return false;
    return true;
}

bool records_copy(struct record_list *records, const struct record *record,
                  const struct dictionary *dictionary, struct cell_value *values,
                  uint64_t input_line, struct error *err)
{
    return records_open(records, &record->key, err) &&
           records_copy_rows(records, record->payload, dictionary, values, err) &&
           records_close(records, &record->key, input_line, err);
}

void records_free(struct record_list *records)
{
    region_free(&records->memory);
    dictionary_free(&records->dictionary);
    region_free(&records->lines.runs);
    region_free(&records->batch_codes);
}

bool records_take_out(struct record_list *records, uint32_t slots, struct old_records *old,
                      struct error *err)
{
    const char *folder = records->memory.folder;
    *old = (struct old_records){.list = *records, .dictionary_bytes.folder = folder};
    records_init(records, records->collected, records->dictionary.values.seed, folder);
    records->dictionary.restarts = old->list.dictionary.restarts + 1;
    region_trim(&old->list.memory, old->list.end);
    if (!dictionary_write(&old->list.dictionary, slots, &old->dictionary_bytes, &(size_t){0}, err))
        return false;
    dictionary_free(&old->list.dictionary);
    old->dictionary = dictionary_at(old->dictionary_bytes.data, slots);
    return true;
}

void old_records_free(struct old_records *old)
{
    region_free(&old->dictionary_bytes);
    records_free(&old->list);
}
