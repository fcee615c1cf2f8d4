/*
 * Texts are grouped by their outline: what they are but for their hex digits. Within a group, the
 * digits that start a number and never vary, such as the "ad" of "ad-17", join the literal.
 */
#include "daemon/build/pack/patterns.h"

#include "daemon/build/pack/bit_writer.h"

enum {
    MOST_GROUPED = 2048,
    /* In a smaller group, a decimal digit may be the same in all by chance. */
    TELLING_GROUP = 32,
    LONGEST_PATTERNED = MOST_RUNS * 2 * LONGEST_RUN,
    NO_DIGIT = 16,
};

/* Indexed by whether the letters are small ones. The entries are the digit's value ^ NO_DIGIT. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it is a designated initialiser. */
#define DIGIT(byte, value) [byte] = (value) ^ NO_DIGIT
#define DIGITS(a)                                                                                  \
    {                                                                                              \
        DIGIT('0', 0), DIGIT('1', 1), DIGIT('2', 2), DIGIT('3', 3), DIGIT('4', 4), DIGIT('5', 5),  \
            DIGIT('6', 6), DIGIT('7', 7), DIGIT('8', 8), DIGIT('9', 9), DIGIT(a, 10),              \
            DIGIT((a) + 1, 11), DIGIT((a) + 2, 12), DIGIT((a) + 3, 13), DIGIT((a) + 4, 14),        \
            DIGIT((a) + 5, 15)                                                                     \
    }
static const uint8_t digit_tables[2][256] = {DIGITS('A'), DIGITS('a')};

ALWAYS_INLINE unsigned digit_value(char byte, char letter)
{
    return digit_tables[letter == 'a'][(uint8_t)byte] ^ NO_DIGIT;
}

/* A hash of the outline, or 0 for a text that cannot have a pattern. A literal may be cut anywhere,
 * so it has only characters of one byte. */
static uint64_t outline_of(struct text text, char letter)
{
    uint64_t hash = 1;
    for (size_t i = 0; i < text.size; i++) {
        char byte = text.data[i];
        if (byte & 0x80 || byte == '\\' || i == LONGEST_PATTERNED)
            return 0;
        hash = (hash + (digit_value(byte, letter) == NO_DIGIT ? (uint8_t)byte : '0')) *
               0x9e3779b97f4a7c15;
        hash ^= hash >> 32;
    }
    return hash;
}

/* Returns the number of runs, or 0 if they would be too many. */
static unsigned pattern_of(const struct column_sample *sample, const struct sort_pair *group,
                           size_t count, char letter, struct pattern_run runs[MOST_RUNS])
{
    struct text first = sampled_text(sample, group[0].minor);
    bool varies[LONGEST_PATTERNED] = {0};
    for (size_t member = 1; member < count; member++) {
        struct text other = sampled_text(sample, group[member].minor);
        for (size_t i = 0; i < first.size && i < other.size; i++)
            varies[i] |= other.data[i] != first.data[i];
    }
    memset(runs, 0, MOST_RUNS * sizeof *runs);
    struct pattern_run *run = runs;
    bool is_digit = false;
    for (size_t i = 0; i < first.size; i++) {
        unsigned value = digit_value(first.data[i], letter);
        is_digit =
            value != NO_DIGIT && (is_digit || varies[i] || (value < 10 && count < TELLING_GROUP));
        bool is_full =
            is_digit ? run->digits == LONGEST_RUN : run->digits || run->literal_size == LONGEST_RUN;
        if (is_full && ++run == runs + MOST_RUNS)
            return 0;
        if (is_digit)
            run->digits++;
        else
            run->literal[run->literal_size++] = first.data[i];
    }
    return (unsigned)(run - runs) + 1;
}

/* Pairs the size of each group with where it starts, the largest last. Returns how many. */
static size_t find_groups(const struct sort_pair *outlines, size_t count, struct sort_pair *groups)
{
    size_t found = 0;
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first; end < count && outlines[end].major == outlines[first].major;)
            end++;
        if (outlines[first].major)
            groups[found++] = (struct sort_pair){end - first, first};
    }
    pairs_sort(groups, found);
    return found;
}

size_t patterns_find(const struct column_sample *sample, char letter, struct pattern_table *table)
{
    struct sort_pair outlines[MOST_GROUPED];
    struct sort_pair groups[MOST_GROUPED];
    size_t count = sample->count < MOST_GROUPED ? sample->count : MOST_GROUPED;
    for (size_t i = 0; i < count; i++)
        outlines[i] = (struct sort_pair){outline_of(sampled_text(sample, i), letter), i};
    pairs_sort(outlines, count);

    struct codec *codec = &table->codec;
    *codec = (struct codec){CODEC_PATTERNS, sample->string, .letter = (uint8_t)letter};
    struct pattern_run found[MOST_PATTERNS][MOST_RUNS];
    for (size_t i = find_groups(outlines, count, groups); i-- && codec->patterns < MOST_PATTERNS;) {
        unsigned runs = pattern_of(sample, outlines + groups[i].minor, groups[i].major, letter,
                                   found[codec->patterns]);
        /* A rare pattern must not cost every text a pattern's number, or more runs to decode. */
        bool is_rare = groups[i].major * 64 < count;
        if (!runs || (is_rare && (codec->patterns < 2 || runs > codec->runs)))
            continue;
        codec->patterns++;
        codec->runs = runs > codec->runs ? (uint8_t)runs : codec->runs;
    }
    codec->bits = codec->patterns > 1 ? 4 : 0;
    for (size_t i = 0; i < codec->patterns; i++)
        memcpy(table->runs + i * codec->runs, found[i], codec->runs * sizeof *table->runs);
    size_t runs = (size_t)codec->patterns * codec->runs;
    return runs ? sizeof *codec + runs * sizeof *table->runs : 0;
}

void patterns_measure(const struct codec *codec, uint8_t sizes[MOST_PATTERNS])
{
    for (unsigned pattern = 0; pattern < codec->patterns; pattern++) {
        const struct pattern_run *runs = pattern_runs(codec, pattern);
        sizes[pattern] = 0;
        for (unsigned i = 0; i < codec->runs; i++)
            sizes[pattern] += runs[i].literal_size + runs[i].digits;
    }
}

/* The text at `at` has the pattern's size. */
ALWAYS_INLINE char *encode_by(const struct codec codec, const struct pattern_run *run,
                              unsigned pattern, const char *at, char *out)
{
    struct bit_writer writer = {.at = out};
    bits_put(&writer, pattern, codec.bits);
    for (const struct pattern_run *end = run + codec.runs; run < end; run++) {
        if (!bytes_equal(bytes_take(&at, run->literal_size),
                         (struct text){run->literal, run->literal_size}))
            return NULL;
        uint64_t digits = 0;
        unsigned seen = 0;
        for (size_t i = run->digits; i--;) {
            unsigned value = digit_value(at[i], (char)codec.letter);
            digits = digits << 4 | value;
            seen |= value;
        }
        if (seen & NO_DIGIT)
            return NULL;
        at += run->digits;
        bits_put(&writer, digits, 4U * run->digits);
    }
    /* No bytes would be the empty text. */
    return bits_end(&writer) + (bits_end(&writer) == out);
}

char *patterns_encode(const struct codec *codec, const uint8_t sizes[MOST_PATTERNS],
                      struct text text, char *out)
{
    for (unsigned pattern = 0; pattern < codec->patterns; pattern++) {
        char *end = sizes[pattern] == text.size
                        ? encode_by(*codec, pattern_runs(codec, pattern), pattern, text.data, out)
                        : NULL;
        if (end)
            return end;
    }
    return NULL;
}
