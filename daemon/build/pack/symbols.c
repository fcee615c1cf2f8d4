/*
 * As in FSST, the table improves over a few generations. Each splits the sample by the symbols so
 * far, and counts them and each two that follow one another. Those that cover the most bytes are
 * the next generation. Single characters are always kept, since there is no escape.
 */
#include "daemon/build/pack/symbols.h"

#include "proto/image/rows/hash.h"

enum {
    MOST_SYMBOLS = 1 << MOST_CODE_BITS,
    /* The generations before the last keep more symbols than there are codes. */
    MOST_CANDIDATES = 2 * MOST_SYMBOLS,
    /* So that the table is a small share of what it saves, and is not fitted to the sample. */
    COLUMN_BYTES_A_SYMBOL = 128,
    SAMPLE_BYTES_A_SYMBOL = 32,
    /* Added to a symbol's size in its gain, since a short one too saves a whole code. */
    SYMBOL_BONUS = 4,
    MOST_TRAINED = 512 << 10,
    MOST_TALLIES = 1 << 17,
};

/* What a generation reads, in eighths of the sample, and keeps, in eighths of the codes. */
static const struct generation {
    uint8_t reads;
    uint8_t keeps;
    bool joins;
} generations[] = {
    {1, 8, true},  {2, 12, true},  {2, 12, true}, {4, 12, true},
    {8, 14, true}, {8, 10, false}, {8, 8, false},
};

struct trainer {
    struct column_sample sample;
    unsigned code_bits;
    struct text *symbols; /* in the sample; the single characters come first */
    size_t characters;
    size_t count;
    void *finder_room;
    struct sort_pair *tallies; /* a hash table: a count, and the text's offset << 4 | size */
    size_t tally_mask;
    size_t tallied;
};

static struct text tallied_text(const struct trainer *trainer, struct sort_pair tally)
{
    return (struct text){trainer->sample.bytes + (tally.minor >> 4), tally.minor & 15};
}

static void tally(struct trainer *trainer, struct text text)
{
    struct sort_pair *tallies = trainer->tallies;
    size_t place = hash_short_text(text, 0) & trainer->tally_mask;
    while (tallies[place].major && !bytes_equal(tallied_text(trainer, tallies[place]), text))
        place = (place + 1) & trainer->tally_mask;
    if (tallies[place].major) {
        tallies[place].major++;
    } else if (trainer->tallied < trainer->tally_mask / 4 * 3) {
        tallies[place] =
            (struct sort_pair){1, (size_t)(text.data - trainer->sample.bytes) << 4 | text.size};
        trainer->tallied++;
    }
}

/* Adds the tallied texts that gain most, up to `most` symbols in all, and clears the tallies. */
static void keep_best(struct trainer *trainer, size_t most, uint64_t least_count)
{
    struct sort_pair *tallies = trainer->tallies;
    size_t count = 0;
    for (size_t place = 0; place <= trainer->tally_mask; place++) {
        struct sort_pair one = tallies[place];
        size_t size = one.minor & 15;
        if (one.major >= least_count)
            tallies[count++] = (struct sort_pair){
                (one.major - least_count + 1) * (size + SYMBOL_BONUS), one.minor};
    }
    pairs_sort(tallies, count);
    while (count-- && trainer->count < most)
        trainer->symbols[trainer->count++] = tallied_text(trainer, tallies[count]);
    memset(tallies, 0, (trainer->tally_mask + 1) * sizeof *tallies);
    trainer->tallied = 0;
}

/* Every ASCII character that a text may hold by itself. */
static void keep_ascii(struct trainer *trainer, const bool seen[128])
{
    static const char ascii[] =
        " !\"#$%&'()*+,-./0123456789:;<=>?@ABCDEFGHIJKLMNOPQRSTUVWXYZ[\\]^_`"
        "abcdefghijklmnopqrstuvwxyz{|}~";
    /* A large table has room for those that only the rows outside the sample may have. */
    bool all = trainer->code_bits > 10;
    for (const char *at = ascii; *at; at++)
        if (seen[(int)*at] ||
            (all && codec_unit_size((struct text){at, 1}, trainer->sample.string)))
            trainer->symbols[trainer->count++] = (struct text){at, 1};
}

static void keep_characters(struct trainer *trainer)
{
    bool seen[128] = {0};
    for (size_t i = 0; i < trainer->sample.count; i++) {
        struct text rest = sampled_text(&trainer->sample, i);
        for (size_t size; rest.size && (size = codec_unit_size(rest, trainer->sample.string));
             rest = (struct text){rest.data + size, rest.size - size}) {
            if (size == 1 && rest.data[0] >= ' ' && rest.data[0] <= '~')
                seen[(int)rest.data[0]] = true;
            else
                tally(trainer, (struct text){rest.data, size});
        }
    }
    /* A script with many characters needs wider codes. */
    while (trainer->code_bits < MOST_CODE_BITS && trainer->tallied > (1U << trainer->code_bits) / 2)
        trainer->code_bits++;
    keep_ascii(trainer, seen);
    keep_best(trainer, (1U << trainer->code_bits) / 8 * 7, 1);
    trainer->characters = trainer->count;
}

static void tally_symbols(struct trainer *trainer, const struct symbol_finder *finder,
                          struct text text, bool joins)
{
    struct symbol_split split;
    split_start(&split, text);
    uint32_t code;
    for (size_t size, before = 0; (size = split_take(&split, finder, &code)); before = size) {
        const char *start = split.rest.data - size;
        if (code >= trainer->characters)
            tally(trainer, (struct text){start, size});
        if (joins && before && before + size <= LONGEST_SYMBOL)
            tally(trainer, (struct text){start - before, before + size});
    }
}

static void breed(struct trainer *trainer, struct generation generation)
{
    struct symbol_finder *finder = finder_create(trainer->finder_room, trainer->count);
    for (size_t i = 0; i < trainer->count; i++)
        finder_add(finder, trainer->symbols[i], (uint32_t)i);
    for (size_t i = 0; i * 8 < trainer->sample.count * generation.reads; i++)
        tally_symbols(trainer, finder, sampled_text(&trainer->sample, i), generation.joins);
    trainer->count = trainer->characters;
    keep_best(trainer, ((size_t)generation.keeps << trainer->code_bits) / 8, 2);
}

static size_t write_codec(const struct trainer *trainer, struct codec *codec)
{
    *codec =
        (struct codec){CODEC_SYMBOLS, trainer->sample.string, .bits = (uint8_t)trainer->code_bits};
    uint16_t *offsets = (uint16_t *)symbol_offsets(codec);
    char *bytes = (char *)symbol_bytes(codec);
    char *at = bytes;
    for (size_t code = 0; code <= 1U << codec->bits; code++) {
        offsets[code] = (uint16_t)(at - bytes);
        if (code < trainer->count)
            at = bytes_put(at, trainer->symbols[code]);
    }
    memset(at, 0, VECTOR_SIZE);
    return (size_t)(at + VECTOR_SIZE - (char *)codec);
}

const struct codec *symbols_train(const struct column_sample *sample, uint64_t column_size,
                                  struct region *room, size_t *size, struct error *err)
{
    struct trainer trainer = {.sample = *sample, .code_bits = FEWEST_CODE_BITS};
    size_t bytes = 0;
    for (trainer.sample.count = 0; trainer.sample.count < sample->count && bytes < MOST_TRAINED;)
        bytes += sampled_text(sample, trainer.sample.count++).size;
    while (trainer.code_bits < MOST_CODE_BITS &&
           column_size >> (trainer.code_bits + 1) >= COLUMN_BYTES_A_SYMBOL &&
           bytes >> (trainer.code_bits + 1) >= SAMPLE_BYTES_A_SYMBOL)
        trainer.code_bits++;
    size_t tallies = 1024;
    while (tallies < MOST_TALLIES && tallies < bytes / 2)
        tallies *= 2;

    /* The characters and the other symbols each come from one filling of the tallies. */
    size_t most = 2 * tallies < MOST_CANDIDATES ? 2 * tallies : MOST_CANDIDATES;
    size_t tallies_size = tallies * sizeof *trainer.tallies;
    size_t symbols_size = most * sizeof *trainer.symbols;
    if (!region_reserve(room, tallies_size + symbols_size + finder_size(most), err))
        return NULL;
    trainer.tallies = memset(room->data, 0, tallies_size);
    trainer.tally_mask = tallies - 1;
    trainer.symbols = (struct text *)(room->data + tallies_size);
    trainer.finder_room = room->data + tallies_size + symbols_size;

    keep_characters(&trainer);
    for (size_t i = 0; i < COUNT_OF(generations); i++)
        breed(&trainer, generations[i]);
    /* The finder is no longer needed, and has more room than the codec of its symbols. */
    struct codec *codec = trainer.finder_room;
    *size = write_codec(&trainer, codec);
    return codec;
}

void symbols_make_finder(const struct codec *codec, void *room)
{
    struct symbol_finder *finder = finder_create(room, 1U << codec->bits);
    const uint16_t *offsets = symbol_offsets(codec);
    for (uint32_t code = 0; code < 1U << codec->bits; code++)
        finder_add(finder,
                   text_between(symbol_bytes(codec) + offsets[code],
                                symbol_bytes(codec) + offsets[code + 1]),
                   code);
}
