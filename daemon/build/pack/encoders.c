#include "daemon/build/pack/encoders.h"

#include "daemon/build/pack/patterns.h"
#include "daemon/build/pack/symbols.h"

enum {
    /* A smaller column is not worth the time to train for it. */
    SMALLEST_FOR_SYMBOLS = 4 << 10,
    /* What marks a text that is not packed. */
    UNPACKED_COST = 2,
    MOST_TRIED = 64 << 10,
};

/* Decoding takes time, so a codec must leave at most this share of its column. */
#define WORTHWHILE_SHARE 0.85
/* Patterns that leave at most this share are kept without a try at symbols, which are slower. */
#define GOOD_PATTERNS_SHARE 0.6

struct encoder {
    size_t finder_offset;
    uint8_t pattern_sizes[MOST_PATTERNS];
};

ALWAYS_INLINE char *pack(const struct encoder_set *set, const struct codec *codec,
                         const struct encoder *encoder, struct text text, char *out)
{
    if (!text.size)
        return out;
    if (codec->kind == CODEC_PATTERNS)
        return patterns_encode(codec, encoder->pattern_sizes, text, out);
    return finder_encode((const struct symbol_finder *)(set->finders.data + encoder->finder_offset),
                         codec->bits, text, out);
}

char *encoders_pack(const struct encoder_set *set, uint32_t number, struct text text, char *out)
{
    const char *section = set->section.data;
    return pack(set, (const struct codec *)(section + ((const uint32_t *)section)[number]),
                (const struct encoder *)set->encoders.data + number, text, out);
}

/* A codec that a column may get. A finder is made after those that are kept. */
struct codec_trial {
    const struct codec *codec;
    size_t size;
    struct encoder encoder;
    double share; /* of the column's size that it leaves, with its own */
};

static bool make_encoder(struct encoder_set *set, struct codec_trial *trial, struct error *err)
{
    if (trial->codec->kind == CODEC_PATTERNS) {
        patterns_measure(trial->codec, trial->encoder.pattern_sizes);
        return true;
    }
    if (!region_reserve(&set->finders, set->finders_size + finder_size(1U << trial->codec->bits),
                        err))
        return false;
    trial->encoder.finder_offset = set->finders_size;
    symbols_make_finder(trial->codec, set->finders.data + set->finders_size);
    return true;
}

/* Makes a trial of the codec, and puts it in `best` if it is better. */
static bool try_codec(struct encoder_set *set, const struct codec *codec, size_t size,
                      const struct column_sample *texts, double column_size,
                      struct codec_trial *best, struct error *err)
{
    struct codec_trial trial = {.codec = codec, .size = size};
    if (!size)
        return true;
    if (!make_encoder(set, &trial, err))
        return false;
    size_t before = 0;
    size_t after = 0;
    for (size_t i = 0; i < texts->count && before < MOST_TRIED; i++) {
        char packed[LONGEST_SAMPLED + PACKING_SLACK];
        struct text text = sampled_text(texts, i);
        char *end = pack(set, codec, &trial.encoder, text, packed);
        before += text.size;
        after += end ? (size_t)(end - packed) : text.size + UNPACKED_COST;
    }
    trial.share = (double)after / (double)before + (double)size / column_size;
    if (trial.share < best->share)
        *best = trial;
    return true;
}

static bool keep(struct encoder_set *set, uint32_t slots, uint32_t number,
                 const struct codec_trial *trial, struct error *err)
{
    size_t numbers = (size_t)slots + FIRST_SLOT_CODEC;
    size_t place = align_up(set->section_size ?: numbers * sizeof(uint32_t), sizeof(uint32_t));
    if (!region_reserve(&set->section, place + trial->size, err) ||
        !region_reserve(&set->encoders, numbers * sizeof(struct encoder), err))
        return false;
    memcpy(set->section.data + place, trial->codec, trial->size);
    ((uint32_t *)set->section.data)[number] = (uint32_t)place;
    set->section_size = place + trial->size;
    set->view = (struct dictionary){.codecs = set->section.data, .slots = slots};
    ((struct encoder *)set->encoders.data)[number] = trial->encoder;
    if (trial->codec->kind == CODEC_SYMBOLS)
        set->finders_size += finder_size(1U << trial->codec->bits);
    return true;
}

bool encoders_choose(struct encoder_set *set, uint32_t slots, const struct column_sample *sample,
                     double scale, struct region *room, struct error *err)
{
    double column_size = (double)sampled_size(sample) * scale;
    if (column_size < SMALLEST_PACKED)
        return true;
    /* Unless the sample is the whole column, a codec is judged by texts that it has not seen. */
    struct column_sample training = *sample;
    struct column_sample unseen = *sample;
    if (scale > 1) {
        unseen.count = (sample->count + 7) / 8;
        training.count -= unseen.count;
        unseen.texts += training.count;
    }

    struct codec_trial best = {.share = WORTHWHILE_SHARE};
    struct pattern_table patterns[2];
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (!try_codec(set, &patterns[i].codec, patterns_find(&training, "aA"[i], &patterns[i]),
                       &unseen, column_size, &best, err))
            return false;
    if (best.share > GOOD_PATTERNS_SHARE && column_size >= SMALLEST_FOR_SYMBOLS) {
        size_t size;
        const struct codec *symbols =
            symbols_train(&training, (uint64_t)column_size, room, &size, err);
        if (!symbols || !try_codec(set, symbols, size, &unseen, column_size, &best, err))
            return false;
    }
    return !best.codec || keep(set, slots, sample->codec_number, &best, err);
}

void encoders_free(struct encoder_set *set)
{
    region_free(&set->section);
    region_free(&set->encoders);
    region_free(&set->finders);
}
