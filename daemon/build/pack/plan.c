#include "daemon/build/pack/plan.h"

#include "daemon/build/rows/encode.h"
#include "proto/image/rows/checked.h"
#include "proto/names.h"

enum {
    MOST_SAMPLED_ROWS = 1 << 16,
    /* Training takes many times as long as packing the same bytes. An upper layer is soon merged
     * again, so it gets less. */
    BASE_SAMPLE = 1 << 20,
    UPPER_SAMPLE = 128 << 10,
    LARGEST_SAMPLE = 4 << 20,
    /* A value that comes this often will probably get a code, so no codec is trained on it. */
    OFTEN = 4,
    LONGEST_CODED = 4096,
};

struct census {
    struct dictionary_builder seen;
    struct region rows; /* that may be sampled */
    size_t row_count;
    uint64_t records;
    uint64_t bytes;
};

static uint64_t scrambled(uint64_t number)
{
    number = (number + 1) * 0x9e3779b97f4a7c15;
    return (number ^ number >> 31) * 0xbf58476d1ce4e5b9;
}

static uint32_t slots_of(const struct image *image)
{
    return image->column_count - image->key_count;
}

/* Counts the value of a cell that is a code. Until the new codes are chosen, `recoded` holds where
 * the census has such a value, plus 1. */
ALWAYS_INLINE bool count_code(struct census *census, uint32_t *place,
                              const struct cell_reader *cells, const struct dictionary *dictionary,
                              struct cell_value *value, struct error *err)
{
    struct interner *seen = &census->seen.values;
    if (UNLIKELY(!*place)) {
        if (!cells_resolve(cells, dictionary, value) || seen->size >= INTERNER_CAPACITY)
            return true;
        const struct interned *known = dictionary_entry(&census->seen, value);
        *place =
            1 + (uint32_t)(known ? (size_t)((const char *)known - seen->texts.data) : seen->size);
        if (!known) {
            census->bytes += value->text.size;
            return interner_add(seen, value->slot << 1 | value->string, value->text, 0, err);
        }
    }
    struct interned *known = (struct interned *)(seen->texts.data + *place - 1);
    known->uses += known->uses < UINT32_MAX;
    census->bytes += known->size;
    return true;
}

static bool count_values(struct pack_plan *plan, struct census *census,
                         const struct merge_source_walk *walk, struct error *err)
{
    struct record_cells cells = record_cells_of(walk->record.payload, plan->collected);
    for (struct cell_value value; record_cells_next(&cells, &value);) {
        if (cells.cells.stored != STORED_AS_CODE) {
            if (!dictionary_code(&census->seen, &value, &(uint32_t){0}, err))
                return false;
            continue;
        }
        uint32_t *place = pack_plan_recoded(plan, &cells.cells, walk->dictionary);
        if (place && !count_code(census, place, &cells.cells, walk->dictionary, &value, err))
            return false;
    }
    return true;
}

/* Picks rows at random, so that no period in the data can hide from the sample. */
static bool take_census(struct pack_plan *plan, struct merge_source *source, struct census *census,
                        struct error *err)
{
    uint64_t stored = 0;
    for (size_t i = 0; i < source->image->layer_count; i++)
        stored += row_image_of(source->image)->layers[i].header->record_count;
    uint64_t chance = UINT64_MAX / (stored / MOST_SAMPLED_ROWS + 1);
    struct merge_source_walk walk = {0};
    while (merge_source_next(source, &walk)) {
        census->bytes += walk.record.key.text.size + walk.record.payload.bytes.size;
        uint64_t lot = scrambled(walk.count);
        if (lot <= chance) {
            if (!region_reserve(&census->rows, (census->row_count + 1) * sizeof(struct sort_pair),
                                err))
                return false;
            ((struct sort_pair *)census->rows.data)[census->row_count++] =
                (struct sort_pair){lot, walk.row};
        }
        if (!count_values(plan, census, &walk, err))
            return false;
    }
    census->records = walk.count;
    pairs_sort((struct sort_pair *)census->rows.data, census->row_count);
    return merge_source_check(source, err);
}

bool pack_plan_key_text(struct pack_plan *plan, const struct row_key *key, struct text *text)
{
    struct text notes = key->notes;
    *text = key->text;
    if (!plan->spelled_keys)
        return !notes.size;
    struct key_note note = {NOTE_SPELLING, key->text};
    note_next(&notes, &note);
    if (notes.size || note.kind != NOTE_SPELLING ||
        (key->notes.size && text_equal(note.text, key->text)))
        return false;
    *text = note.text;
    plan->folded.size = 0;
    name_append_folded(&plan->folded, note.text);
    return bytes_equal(buffer_text(&plan->folded), key->text);
}

static bool comes_often(const struct census *census, const struct cell_value *value)
{
    const struct interned *known = dictionary_entry(&census->seen, value);
    return known && known->uses >= OFTEN - 1;
}

/* Adds rows until the sample has `size` bytes, and gives the share of all records that it has. */
static bool take_sample(struct pack_plan *plan, struct merge_source *source,
                        const struct census *census, size_t size, struct sample *sample,
                        double *share, struct error *err)
{
    const struct sort_pair *rows = (const struct sort_pair *)census->rows.data;
    double taken = 0;
    for (size_t i = 0; i < census->row_count && sample->size + sample->count * 4 < size; i++) {
        /* Time has passed since the walk checked this record. */
        if (!layer_check_record(row_layer(source->image, rows[i].minor), row_offset(rows[i].minor),
                                &(uint64_t){0}))
            break;
        struct record record = rows_unpack(source->image, rows[i].minor, &source->scratch);
        struct text key;
        if (pack_plan_key_text(plan, &record.key, &key) &&
            !sample_add(sample, KEY_CODEC, false, key, err))
            return false;
        struct record_cells cells = record_cells_of(record.payload, plan->collected);
        /* A collected record may be much larger than any sample. */
        for (struct cell_value value; sample->size < 2 * size && record_cells_next(&cells, &value);)
            if (!comes_often(census, &value) &&
                !sample_add(sample, FIRST_SLOT_CODEC + value.slot, value.string, value.text, err))
                return false;
        taken++;
    }
    sample_sort(sample);
    *share = taken / (double)census->records;
    return merge_source_check(source, err);
}

static bool choose_codecs(struct pack_plan *plan, struct merge_source *source,
                          const struct census *census, struct error *err)
{
    if (census->bytes < SMALLEST_PACKED)
        return true;
    const char *folder = source->request->folder;
    uint64_t size = (source->request->first ? UPPER_SAMPLE : BASE_SAMPLE) + census->bytes / 64;
    struct sample sample = {.bytes.folder = folder, .texts.folder = folder};
    struct region room = {.folder = folder};
    double share;
    bool done = take_sample(plan, source, census, size < LARGEST_SAMPLE ? size : LARGEST_SAMPLE,
                            &sample, &share, err);
    struct column_sample column;
    for (size_t position = 0; done && sample_next_column(&sample, &position, &column);)
        done = encoders_choose(&plan->encoders, slots_of(source->image), &column, 1 / share, &room,
                               err) &&
               merge_source_check(source, err);
    region_free(&room);
    sample_free(&sample);
    return done;
}

static bool deserves_code(const struct pack_plan *plan, const struct interned *value, uint32_t code,
                          uint32_t slots)
{
    char room[LONGEST_CODED + PACKING_SLACK];
    uint32_t number = FIRST_SLOT_CODEC + (value->scope >> 1);
    size_t in_row = value->size;
    if (value->size <= LONGEST_CODED &&
        dictionary_codec(&plan->encoders.view, number, value->scope & 1)) {
        char *end =
            encoders_pack(&plan->encoders, number, (struct text){value->text, value->size}, room);
        in_row = end ? (size_t)(end - room) : in_row + 2;
    }
    /* A cell's first byte, which a lone string does without. */
    in_row += slots > 1 || !(value->scope & 1);
    uint64_t uses = (uint64_t)value->uses + 1;
    size_t code_size = (size_t)(cell_put_code(room, code) - room);
    return uses * in_row > uses * code_size + sizeof(uint32_t) + 1 + value->size;
}

/* The values that come most often get the shortest codes. */
static bool choose_codes(struct pack_plan *plan, const struct interner *seen, uint32_t slots,
                         struct region *room, struct error *err)
{
    size_t count = 0;
    for (const struct interned *value = NULL; (value = interner_next(seen, value));) {
        if (!value->uses)
            continue;
        if (!region_reserve(room, (count + 1) * sizeof(struct sort_pair), err))
            return false;
        ((struct sort_pair *)room->data)[count++] = (struct sort_pair){
            UINT32_MAX - value->uses, (uint64_t)((const char *)value - seen->texts.data)};
    }
    struct dictionary_builder *dictionary = &plan->dictionary;
    if (!count)
        return true;
    if (!region_reserve(&dictionary->stats, slots * sizeof(struct column_stats), err))
        return false;
    dictionary->slots = slots;
    struct sort_pair *order = (struct sort_pair *)room->data;
    pairs_sort(order, count);
    for (size_t i = 0; i < count; i++) {
        const struct interned *value = (const struct interned *)(seen->texts.data + order[i].minor);
        uint32_t *codes = &((struct column_stats *)dictionary->stats.data)[value->scope >> 1].codes;
        if (deserves_code(plan, value, *codes, slots) &&
            !interner_add(&dictionary->values, value->scope,
                          (struct text){value->text, value->size}, (*codes)++, err))
            return false;
    }
    return true;
}

static bool start_recoding(struct pack_plan *plan, const struct image *image, struct error *err)
{
    const struct row_layout *lowest = row_image_of(image)->layers;
    const struct dictionary *dictionary = &lowest->dictionary;
    if (layer_has_plain_texts(lowest))
        plan->recoded_count = (size_t)((const uint32_t *)dictionary->values - dictionary->offsets);
    return region_reserve(&plan->recoded, plan->recoded_count * sizeof(uint32_t), err);
}

static void finish_recoding(struct pack_plan *plan, const struct interner *seen)
{
    uint32_t *recoded = (uint32_t *)plan->recoded.data;
    for (size_t i = 0; seen->texts.data && i < plan->recoded_count; i++) {
        if (!recoded[i])
            continue;
        const struct interned *value = (const struct interned *)(seen->texts.data + recoded[i] - 1);
        const struct interned *coded = interner_find(&plan->dictionary.values, value->scope,
                                                     (struct text){value->text, value->size});
        recoded[i] = coded ? coded->number + 1 : 0;
    }
}

bool pack_plan_make(struct pack_plan *plan, struct merge_source *source, struct error *err)
{
    const struct row_header *header = row_top_layer(source->image)->header;
    struct region empty = {.folder = source->request->folder};
    struct dictionary_builder dictionary = {.values = {.texts = empty, .seed = header->seed},
                                            .stats = empty};
    *plan = (struct pack_plan){
        .collected = header->flags & IMAGE_COLLECTED,
        .spelled_keys = (header->flags & (IMAGE_IGNORE_CASE | IMAGE_MATCHING)) == IMAGE_IGNORE_CASE,
        .encoders = {.section = empty, .encoders = empty, .finders = empty},
        .dictionary = dictionary,
        .recoded = empty,
    };
    struct census census = {.seen = dictionary, .rows = empty};
    bool made = start_recoding(plan, source->image, err) &&
                take_census(plan, source, &census, err) &&
                choose_codecs(plan, source, &census, err) &&
                choose_codes(plan, &census.seen.values, slots_of(source->image), &census.rows, err);
    if (made)
        finish_recoding(plan, &census.seen.values);
    dictionary_free(&census.seen);
    region_free(&census.rows);
    return made;
}

void pack_plan_free(struct pack_plan *plan)
{
    encoders_free(&plan->encoders);
    dictionary_free(&plan->dictionary);
    buffer_free(&plan->folded);
    region_free(&plan->recoded);
}
