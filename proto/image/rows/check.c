/*
 * Checks a layer that came from elsewhere, so that no bytes can make a reader crash, hang, or give
 * invalid JSON or UTF-8. It does not check that the rows are the right ones, or that the index
 * finds them: whoever can write a layer could as well write other rows.
 *
 * A follower waits for this, so each section is read once and in order. That the index names only
 * the starts of records is shown without a look at them: the offsets in the index and those of the
 * records are each added up under a hash with a secret key, and the sums must agree.
 */
#include <stdlib.h>
#include <sys/random.h>

#include "proto/image/match/groups.h"
#include "proto/image/rows/reverse.h"
#include "proto/json_scan.h"
#include "proto/number.h"

enum {
    /* The reverse index and the intervals are checked against a bitmap of the records' starts. For
     * a large layer that takes a few passes, each over a part of the records, to keep the bitmap
     * small. */
    LEAST_MAPPED = 128 << 20,
    MOST_PASSES = 16,
};

struct layer_checker {
    const struct row_layout *layer;
    uint64_t secret[3];
    uint64_t tombstones;
    struct buffer decoded;
    struct buffer strict;
};

ALWAYS_INLINE uint64_t fold_product(uint64_t a, uint64_t b)
{
    unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* One product alone is nearly linear, so that 1 and 4 could pass for 2 and 3. */
ALWAYS_INLINE uint64_t hash_offset(const struct layer_checker *checker, uint64_t offset)
{
    const uint64_t *secret = checker->secret;
    return fold_product(fold_product(offset ^ secret[0], secret[1]), secret[2]);
}

static bool is_valid(struct text text, bool string)
{
    return codec_valid_prefix(text, string) == text.size;
}

/* For a text in the records, which may be read past its end. */
ALWAYS_INLINE bool is_valid_in_record(struct text text, bool string)
{
    for (size_t at = 0; at < text.size; at += VECTOR_SIZE) {
        byte_vector bytes = vector_load(text.data + at);
        unsigned stops = vector_mask((bytes == '"') | (bytes == '\\') | (bytes < ' '));
        if (stops && at + (size_t)__builtin_ctz(stops) < text.size)
            return is_valid(text, string);
    }
    return true;
}

static bool is_strict_json(struct layer_checker *checker, struct text text)
{
    if (number_is_plain(text) || text_is(text, "null"))
        return true;
    struct scanner scanner = scanner_over(text);
    struct scanned value;
    scanner.max_nesting = SCAN_DEEPEST;
    if (scan_value(&scanner, &value) != SCAN_OK || value.kind == SCAN_STRING)
        return false;
    checker->strict.size = 0;
    scanned_append_json(&checker->strict, &value);
    return text_equal(buffer_text(&checker->strict), text);
}

/* A varint that lies before `end`, and is too small to overflow anything. */
ALWAYS_INLINE bool take_number(const char **at, const char *end, uint64_t *number)
{
    if (UNLIKELY(*at >= end))
        return false;
    for (const char *last = *at; UNLIKELY(*last & 0x80);)
        if (++last == end || last - *at > OFFSET_BITS / 7 + 1)
            return false;
    *number = varint_take(at);
    return true;
}

/* A varint whose bits from `shift` up are a size, and then that many bytes. */
ALWAYS_INLINE bool take_sized(const char **at, const char *end, unsigned shift, uint64_t *head,
                              struct text *text)
{
    if (!take_number(at, end, head) || UNLIKELY(*head >> shift > (uint64_t)(end - *at)))
        return false;
    *text = bytes_take(at, *head >> shift);
    return true;
}

ALWAYS_INLINE bool take_text_cell(const char **at, const char *end, struct cell_value *value)
{
    unsigned lead = (uint8_t) * *at;
    const char *after = *at + 1;
    uint64_t size = 0;
    if (lead <= LEAD_GAP || (lead < LEAD_JSON && !take_number(&after, end, &size)) ||
        size > (uint64_t)(end - after))
        return false;
    *value = cell_take_text(at, 0);
    return *at <= end;
}

static bool symbols_are_valid(const struct codec *codec, size_t room)
{
    if (codec->bits < FEWEST_CODE_BITS || codec->bits > MOST_CODE_BITS)
        return false;
    const uint16_t *offsets = symbol_offsets(codec);
    size_t count = (size_t)1 << codec->bits;
    size_t before = (size_t)(symbol_bytes(codec) - (const char *)codec);
    if (room < before || room - before < (size_t)offsets[count] + VECTOR_SIZE)
        return false;
    for (size_t code = 0; code < count; code++)
        if (offsets[code + 1] < offsets[code] || offsets[code + 1] - offsets[code] > LONGEST_SYMBOL)
            return false;
    for (size_t code = 0; code < count; code++)
        if (!is_valid(text_between(symbol_bytes(codec) + offsets[code],
                                   symbol_bytes(codec) + offsets[code + 1]),
                      codec->string))
            return false;
    return true;
}

static bool patterns_are_valid(const struct codec *codec, size_t room)
{
    size_t count = (size_t)codec->patterns * codec->runs;
    if (!count || codec->runs > MOST_RUNS || (codec->bits != 0 && codec->bits != 4) ||
        (codec->letter != 'a' && codec->letter != 'A') ||
        room < sizeof *codec + count * sizeof(struct pattern_run))
        return false;
    for (const struct pattern_run *run = pattern_runs(codec, 0); count--; run++)
        if (run->literal_size > LONGEST_RUN || run->digits > LONGEST_RUN ||
            !is_valid((struct text){run->literal, run->literal_size}, codec->string))
            return false;
    return true;
}

/* They must follow one another, so that the time this takes is bounded by the section's size. */
static bool codecs_are_valid(const struct row_layout *layer)
{
    const char *section = layer->dictionary.codecs;
    uint64_t end = layer->codecs.size;
    for (uint64_t number = (uint64_t)layer->dictionary.slots + 1; section && number--;) {
        uint32_t place = ((const uint32_t *)section)[number];
        if (!place)
            continue;
        const struct codec *codec = (const struct codec *)(section + place);
        if (place % sizeof(uint16_t) || place + sizeof *codec > end || codec->string > 1 ||
            !(codec->kind == CODEC_SYMBOLS
                  ? symbols_are_valid(codec, end - place)
                  : codec->kind == CODEC_PATTERNS && patterns_are_valid(codec, end - place)))
            return false;
        end = place;
    }
    return true;
}

/* The values lie end to end, in any order, so their starts are compared as the records' are. */
static bool dictionary_is_valid(struct layer_checker *checker)
{
    const struct row_layout *layer = checker->layer;
    const struct dictionary *dictionary = &layer->dictionary;
    for (uint32_t slot = 0; slot < dictionary->slots; slot++)
        if (dictionary->firsts[slot] > dictionary->firsts[slot + 1])
            return false;
    const char *end = (const char *)dictionary->firsts + layer->header->dictionary.size;
    const char *at = dictionary->values;
    uint64_t difference = 0;
    for (uint32_t code = 0; code < dictionary->firsts[dictionary->slots]; code++) {
        difference += hash_offset(checker, dictionary->offsets[code]) -
                      hash_offset(checker, (uint64_t)(at - dictionary->values));
        struct cell_value value;
        if (at == end || !take_text_cell(&at, end, &value) ||
            !(value.string ? is_valid(value.text, true) : is_strict_json(checker, value.text)))
            return false;
    }
    return !difference;
}

static bool names_are_valid(const struct image *image)
{
    bool valid = is_valid(image->key_separator, false);
    for (uint32_t column = 0; valid && column < image->column_count; column++)
        valid = is_valid(image->column_names[column], false);
    return valid;
}

ALWAYS_INLINE bool text_cell_is_valid(struct layer_checker *checker, const struct codec *codec,
                                      const struct cell_value *value)
{
    if (value->string)
        return codec || is_valid_in_record(value->text, true);
    if (!codec)
        return is_strict_json(checker, value->text);
    checker->decoded.size = 0;
    codec_append(&checker->decoded, codec, value->text);
    return is_strict_json(checker, buffer_text(&checker->decoded));
}

static bool cells_are_valid(struct layer_checker *checker, struct text bytes)
{
    const struct dictionary *dictionary = &checker->layer->dictionary;
    const char *end = bytes.data + bytes.size;
    uint64_t slot = 0;
    for (const char *at = bytes.data; at < end; slot++) {
        bool unpacked = false;
        for (uint64_t gap; (uint8_t)*at == LEAD_GAP; slot += gap) {
            at++;
            if (!take_number(&at, end, &gap) || at == end || slot + gap >= dictionary->slots)
                return false;
            unpacked |= !gap;
        }
        if (slot >= dictionary->slots)
            return false;
        if ((uint8_t)*at < LEAD_GAP) {
            uint64_t number;
            if ((uint8_t)*at == LEAD_LONG_CODE &&
                !take_number(&(const char *){at + 1}, end, &number))
                return false;
            if (cell_take_code(&at) >= dictionary->firsts[slot + 1] - dictionary->firsts[slot] ||
                at > end)
                return false;
            continue;
        }
        struct cell_value value;
        if (!take_text_cell(&at, end, &value))
            return false;
        const struct codec *codec =
            unpacked
                ? NULL
                : dictionary_codec(dictionary, FIRST_SLOT_CODEC + (uint32_t)slot, value.string);
        if (!text_cell_is_valid(checker, codec, &value))
            return false;
    }
    return true;
}

static bool row_is_valid(struct layer_checker *checker, struct payload row)
{
    const struct dictionary *dictionary = &checker->layer->dictionary;
    if (!row.lone_string)
        return cells_are_valid(checker, row.bytes);
    return dictionary->slots && (dictionary_codec(dictionary, FIRST_SLOT_CODEC, true) ||
                                 is_valid_in_record(row.bytes, true));
}

static bool payload_is_valid(struct layer_checker *checker, struct payload payload)
{
    if (!(checker->layer->header->flags & IMAGE_COLLECTED))
        return row_is_valid(checker, payload);
    const char *end = payload.bytes.data + payload.bytes.size;
    for (const char *at = payload.bytes.data; at < end;) {
        uint64_t head;
        struct text row;
        if (!take_sized(&at, end, 1, &head, &row) ||
            !row_is_valid(checker, (struct payload){row, head & 1}))
            return false;
    }
    return !payload.lone_string;
}

static bool parts_are_valid(const struct key_style *style, struct text spelling, struct text sizes)
{
    const char *at = sizes.data;
    uint64_t start = 0;
    for (uint32_t position = 0; position < style->parts; position++) {
        uint64_t head;
        if (!take_number(&at, sizes.data + sizes.size, &head) ||
            start + (head >> 1) > spelling.size ||
            !is_valid((struct text){spelling.data + start, head >> 1}, false))
            return false;
        start += (head >> 1) + key_separator_before(style, position + 1).size;
    }
    return true;
}

/* Also counts the key's other names in `*names`. */
static bool noted_key_is_valid(struct layer_checker *checker, const struct row_key *key,
                               uint64_t *names)
{
    const char *end = key->notes.data + key->notes.size;
    for (const char *at = key->notes.data; at < end;) {
        uint64_t head;
        struct text text;
        if (!take_sized(&at, end, 3, &head, &text) || (head & 7) > NOTE_REMOVED ||
            ((head & 7) != NOTE_PARTS && !is_valid(text, false)))
            return false;
    }
    struct text text;
    for (struct text notes = key->notes; key_next_name(key, &notes, &text);)
        ++*names;
    checker->tombstones += key_is_removal(key);
    return is_valid(key->text, false) &&
           (!note_find(key->notes, NOTE_PARTS, &text) ||
            parts_are_valid(&checker->layer->style, key_spelling(key), text));
}

/* Gives the sum over the offsets that the index must hold. */
static bool records_are_valid(struct layer_checker *checker, uint64_t *offsets_sum)
{
    const struct row_layout *layer = checker->layer;
    const struct row_header *header = layer->header;
    const bool keys_packed = dictionary_codec(&layer->dictionary, KEY_CODEC, false);
    const bool lone_packed = !(header->flags & IMAGE_COLLECTED) &&
                             dictionary_codec(&layer->dictionary, FIRST_SLOT_CODEC, true);
    const char *base = layer->base;
    const char *at = base + header->records.offset;
    const char *end = at + header->records.size;
    uint64_t sum = 0;
    uint64_t count = 0;
    for (; at < end; count++) {
        uint64_t hash = hash_offset(checker, (uint64_t)(at - base));
        uint64_t key_head;
        uint64_t head;
        struct text key;
        struct text bytes;
        if (!take_sized(&at, end, 2, &key_head, &key) || !take_sized(&at, end, 1, &head, &bytes))
            return false;
        if (UNLIKELY(key_head & 1)) {
            struct row_key noted = {.text = key};
            uint64_t names = 0;
            if (!take_sized(&at, end, 0, &key_head, &noted.notes) ||
                !noted_key_is_valid(checker, &noted, &names))
                return false;
            sum += names * hash;
        } else if (!keys_packed && !is_valid_in_record(key, false)) {
            return false;
        }
        if (!(head & 1 && lone_packed) &&
            !payload_is_valid(checker, (struct payload){bytes, head & 1}))
            return false;
        sum += hash;
    }
    *offsets_sum = sum;
    return count == header->record_count;
}

static bool counts_are_valid(const struct layer_checker *checker)
{
    const struct row_header *header = checker->layer->header;
    uint64_t own = header->record_count - checker->tombstones;
    return header->rows >= own && header->rows - own <= header->rows_below &&
           header->rows_below <= MOST_LAYERS * ROW_MASK &&
           (!checker->tombstones || header->flags & IMAGE_TOMBSTONES);
}

/* Offsets below `least` are left out of the sum. */
static bool index_is_valid(const struct layer_checker *checker, const struct hash_index index,
                           uint64_t offsets_sum, uint64_t least)
{
    const unsigned slots = index.wide ? WIDE_SLOTS : NARROW_SLOTS;
    uint32_t everywhere = UINT32_MAX;
    uint32_t ever_used = 0;
    for (const struct index_bucket *bucket = index.buckets; bucket < index.buckets + index.count;
         bucket++) {
        everywhere &= bucket->overflow;
        ever_used |= ~bucket_match(bucket, 0) & ((1U << NARROW_SLOTS) - 1);
        for (unsigned slot = 0; slot < slots; slot++) {
            uint64_t offset = index_offset(&index, bucket, slot);
            offsets_sum -= hash_offset(checker, offset) &
                           -(uint64_t)((bucket->tags[slot] != 0) & (offset >= least));
        }
    }
    /* An overflow bit that every bucket has would send a probe round for ever. */
    return !offsets_sum && !everywhere && !(ever_used >> slots);
}

static bool intervals_are_valid(const struct layer_checker *checker)
{
    const struct row_layout *layer = checker->layer;
    if (!match_has_intervals(&layer->style.matching))
        return true;
    uint64_t offsets_sum = 0;
    struct group_walk walk = {0};
    while (groups_next(layer, &walk)) {
        if (!group_directory_is_valid(layer, &walk))
            return false;
        offsets_sum += hash_offset(checker, walk.offset);
    }
    return groups_are_done(layer, &walk) &&
           index_is_valid(checker, layer->interval_index, offsets_sum, 0);
}

static uint64_t first_reverse_group(const struct row_header *header)
{
    return header->reverse.offset + header->reverse_buckets * CACHE_LINE;
}

/* The groups fill their part of the section, and the index has the offset of each. */
static bool reverse_groups_are_valid(const struct layer_checker *checker)
{
    const struct row_layout *layer = checker->layer;
    struct row_section section = layer->header->reverse;
    if (!layer->header->reverse_buckets)
        return layer->header->format == 1 ? section.size % sizeof(struct sort_pair) == 0
                                          : !section.size;
    uint64_t offsets_sum = 0;
    uint64_t at = first_reverse_group(layer->header);
    for (; at + sizeof(struct sort_pair) <= section.offset + section.size;
         at = reverse_group_rows(layer, at).end)
        offsets_sum += hash_offset(checker, at);
    return at == section.offset + section.size &&
           index_is_valid(checker, reverse_index_of(layer->base, layer->header), offsets_sum,
                          section.offset);
}

/* The starts of the records in one part of their section. */
struct start_map {
    struct row_section records;
    struct row_section part;
    const uint8_t *bits;
};

/* False for an offset outside the records, or one in that part at which none starts. */
ALWAYS_INLINE bool may_be_start(const struct start_map *map, uint64_t offset)
{
    uint64_t bit = offset - map->part.offset;
    return offset - map->records.offset < map->records.size &&
           (bit >= map->part.size || map->bits[bit / 8] >> bit % 8 & 1);
}

static bool reverse_index_names_starts(const struct row_layout *layer, const struct start_map *map)
{
    struct row_section section = layer->header->reverse;
    const struct hash_index index = reverse_index_of(layer->base, layer->header);
    for (const struct index_bucket *bucket = index.buckets; bucket < index.buckets + index.count;
         bucket++) {
        for (unsigned slot = 0; slot < (index.wide ? WIDE_SLOTS : NARROW_SLOTS); slot++) {
            uint64_t offset = index_offset(&index, bucket, slot);
            if (bucket->tags[slot] && offset < section.offset && !may_be_start(map, offset))
                return false;
        }
    }
    uint64_t end = section.offset + section.size;
    for (uint64_t at = first_reverse_group(layer->header); at < end;) {
        struct reverse_run run =
            index.count ? reverse_group_rows(layer, at) : (struct reverse_run){NO_ROW, at, end};
        for (at = run.position; at < run.end; at += reverse_row_size(layer))
            if (!may_be_start(map, reverse_row_at(layer, at)))
                return false;
    }
    return true;
}

/* The section that names something else than the start of a record, or NULL. */
static const char *section_with_stray_offset(const struct row_layout *layer,
                                             const struct start_map *map)
{
    if (!reverse_index_names_starts(layer, map))
        return "reverse index";
    unsigned row_size = intervals_row_size(layer->header);
    for (struct group_walk walk = {0}; groups_next(layer, &walk);) {
        for (size_t list = 0; list < COUNT_OF(walk.lists); list++) {
            for (uint32_t i = 0; i < walk.lists[list].count; i++) {
                uint64_t offset = stored_offset(walk.lists[list].rows, i, row_size);
                if (offset && !may_be_start(map, offset))
                    return "intervals";
            }
        }
    }
    return NULL;
}

static bool check_named_records(const struct row_layout *layer, struct error *err)
{
    struct row_section records = layer->header->records;
    if (!layer->header->reverse.size && !match_has_intervals(&layer->style.matching))
        return true;

    uint64_t share = records.size / MOST_PASSES + 1;
    struct row_section part = {records.offset, records.size < LEAST_MAPPED ? records.size
                                               : share < LEAST_MAPPED      ? LEAST_MAPPED
                                                                           : share};
    uint8_t *starts = allocate(part.size / 8 + 1, err);
    if (!starts)
        return false;
    const char *stray;
    uint64_t end = records.offset + records.size;
    uint64_t at = records.offset;
    do {
        memset(starts, 0, part.size / 8 + 1);
        for (uint64_t bit; at < end && (bit = at - part.offset) < part.size;
             at = (uint64_t)(record_at(layer->base + at).end - layer->base))
            starts[bit / 8] |= 1U << bit % 8;
        stray = section_with_stray_offset(layer, &(struct start_map){records, part, starts});
        part.offset += part.size;
    } while (!stray && part.offset < end);
    free(starts);
    return !stray || layer_refuse(stray, err);
}

/* The part that has a fault, or NULL. */
static const char *faulty_part(struct layer_checker *checker, const struct image *image)
{
    uint64_t offsets_sum;
    return !names_are_valid(image)                                           ? "names"
           : !codecs_are_valid(checker->layer)                               ? "codecs"
           : !dictionary_is_valid(checker)                                   ? "dictionary"
           : !records_are_valid(checker, &offsets_sum)                       ? "records"
           : !counts_are_valid(checker)                                      ? "header"
           : !index_is_valid(checker, checker->layer->index, offsets_sum, 0) ? "index"
           : !reverse_groups_are_valid(checker)                              ? "reverse index"
           : !intervals_are_valid(checker)                                   ? "intervals"
                                                                             : NULL;
}

bool row_image_check(struct text layer, struct error *err)
{
    struct layer_checker checker = {0};
    if (getrandom(checker.secret, sizeof checker.secret, 0) != sizeof checker.secret)
        return error_set(err, ERROR_INTERNAL, "the system gives no random numbers");
    struct image_bytes bytes = {.text = layer};
    struct image *image = row_image_open(&(struct image_bytes *){&bytes}, 1, err);
    if (!image)
        return false;
    checker.layer = row_top_layer(image);
    const char *part = faulty_part(&checker, image);
    bool valid = checker.decoded.failed || checker.strict.failed ? error_no_memory(err)
                 : part                                          ? layer_refuse(part, err)
                        : check_named_records(checker.layer, err);
    buffer_free(&checker.decoded);
    buffer_free(&checker.strict);
    image->ops->close(image);
    return valid;
}
