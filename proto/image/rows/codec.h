/*
 * A codec packs the texts of one column, or the keys, each by itself, so that a lookup decodes only
 * what it answers with. Packed bytes are a stream of bits, the lowest first. There are two kinds:
 *
 * Symbols. Each code of 8 to 12 bits stands for a symbol of up to 15 bytes. This is FSST (Boncz,
 * Neumann and Leis, 2020) with wider codes and no escape: a text with a character that no symbol
 * has is not packed. After the `struct codec` come
 *
 *     uint16_t offsets[(1 << bits) + 1]   where each symbol starts in `bytes`
 *     char     bytes[]                    and 16 more, so that a symbol is copied in one move
 *
 * Patterns, for ids, numbers and UUIDs. A pattern is a fixed number of runs, each a literal and
 * then some decimal or hex digits. Only the digits are stored, in four bits each; if the column has
 * several patterns, four bits for the pattern's number come first. After the `struct codec` come
 *
 *     struct pattern_run runs[patterns][runs]
 *
 * Every symbol and literal is valid text by itself, and every code has a meaning. So any bytes at
 * all decode to valid text, and the checker does not have to decode them.
 */
#pragma once

#include <endian.h>

#include "proto/buffer.h"
#include "proto/bytes.h"
#include "proto/vector.h"

enum codec_kind { CODEC_SYMBOLS, CODEC_PATTERNS };

enum {
    FEWEST_CODE_BITS = 8,
    MOST_CODE_BITS = 12,
    LONGEST_SYMBOL = 15,
    MOST_PATTERNS = 16,
    MOST_RUNS = 8,
    LONGEST_RUN = 14, /* of a literal, and of digits */

    /* A text is decoded a piece at a time, into this much room. A packed key is one piece. */
    PIECE_CODES = 64,
    PIECE_ROOM = PIECE_CODES * LONGEST_SYMBOL + VECTOR_SIZE,
};

struct codec {
    uint8_t kind;
    uint8_t string; /* 1 if it packs its column's strings, 0 if its other JSON or the keys */
    uint8_t bits;   /* of a symbol's code, or of a pattern's number: 0 or 4 */
    uint8_t patterns;
    uint8_t runs;
    uint8_t letter; /* the digit for ten: 'a' or 'A' */
    uint8_t unused[2];
};

struct pattern_run {
    char literal[LONGEST_RUN];
    uint8_t literal_size;
    uint8_t digits;
};

_Static_assert(sizeof(struct pattern_run) == VECTOR_SIZE, "a literal is copied in one move");

static inline const uint16_t *symbol_offsets(const struct codec *codec)
{
    return (const uint16_t *)(codec + 1);
}

static inline const char *symbol_bytes(const struct codec *codec)
{
    return (const char *)(symbol_offsets(codec) + (1U << codec->bits) + 1);
}

static inline const struct pattern_run *pattern_runs(const struct codec *codec, unsigned pattern)
{
    return (const struct pattern_run *)(codec + 1) + (size_t)pattern * codec->runs;
}

/* How many packed bytes are decoded at once. */
static inline size_t codec_piece_size(const struct codec *codec)
{
    return (codec->kind == CODEC_SYMBOLS ? codec->bits : FEWEST_CODE_BITS) * PIECE_CODES / 8;
}

/* At least 57 bits. It reads past the packed bytes, which a layer's later sections allow. */
ALWAYS_INLINE uint64_t bits_at(const char *bytes, size_t bit)
{
    uint64_t word;
    memcpy(&word, bytes + bit / 8, sizeof word);
    return le64toh(word) >> bit % 8;
}

ALWAYS_INLINE char *symbols_decode(const struct codec *codec, struct text packed, char *out)
{
    const uint16_t *offsets = symbol_offsets(codec);
    const char *bytes = symbol_bytes(codec);
    const unsigned bits = codec->bits ?: FEWEST_CODE_BITS;
    for (size_t bit = 0; bit + bits <= packed.size * 8; bit += bits) {
        const uint16_t *offset = offsets + (bits_at(packed.data, bit) & ((1U << bits) - 1));
        /* The mask matters only if the table turns to zeros meanwhile. */
        unsigned size = (unsigned)(offset[1] - offset[0]) & LONGEST_SYMBOL;
        memcpy(out, bytes + offset[0], VECTOR_SIZE);
        out += size;
    }
    return out;
}

/* Writes all sixteen digits. */
ALWAYS_INLINE void digits_put(char *out, uint64_t digits, uint8_t letter)
{
    typedef uint64_t word_vector __attribute__((vector_size(VECTOR_SIZE)));
    byte_vector even = (byte_vector)(word_vector){htole64(digits)};
    byte_vector odd = (byte_vector)(word_vector){htole64(digits >> 4)};
#define IN_TURN 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23
#ifdef __clang__
    byte_vector values = __builtin_shufflevector(even, odd, IN_TURN) & 15;
#else
    byte_vector values = __builtin_shuffle(even, odd, (byte_vector){IN_TURN}) & 15;
#endif
#undef IN_TURN
    byte_vector text = values + '0' + ((values > 9) & (signed char)(letter - '0' - 10));
    memcpy(out, &text, sizeof text);
}

ALWAYS_INLINE char *patterns_decode(const struct codec *stored, struct text packed, char *out)
{
    const struct codec codec = *stored;
    unsigned pattern = (uint8_t)packed.data[0] & ((1U << codec.bits) - 1);
    const struct pattern_run *run = pattern_runs(stored, pattern < codec.patterns ? pattern : 0);
    size_t bit = codec.bits;
    for (const struct pattern_run *end = run + codec.runs; run < end; run++) {
        size_t literal_size = run->literal_size;
        size_t digits = run->digits;
        memcpy(out, run, sizeof *run);
        digits_put(out + literal_size, bits_at(packed.data, bit), codec.letter);
        out += literal_size + digits;
        bit += 4 * digits;
    }
    return out;
}

/* Takes a piece off `packed` and decodes it into PIECE_ROOM bytes. Returns the text's end. */
ALWAYS_INLINE char *codec_take_piece(const struct codec *codec, struct text *packed, char *out)
{
    struct text piece = *packed;
    if (UNLIKELY(piece.size > PIECE_CODES))
        piece.size = piece.size < codec_piece_size(codec) ? piece.size
                                                          : codec_piece_size(codec) ?: PIECE_CODES;
    *packed = (struct text){piece.data + piece.size, packed->size - piece.size};
    if (codec->kind == CODEC_SYMBOLS)
        return symbols_decode(codec, piece, out);
    return LIKELY(piece.size) ? patterns_decode(codec, piece, out) : out;
}

void codec_append(struct buffer *out, const struct codec *codec, struct text packed);

/* The size of the character that starts a text, or in a `string` of its escape. 0 if the text is
 * not valid there. A symbol is a whole number of these units. */
size_t codec_unit_size(struct text text, bool string);

/* How many bytes at the start of a text are whole units. */
size_t codec_valid_prefix(struct text text, bool string);
