#include "daemon/build/pack/symbol_finder.h"

#include "daemon/build/pack/bit_writer.h"

enum { WORD = sizeof(uint64_t), PLACES_A_SYMBOL = 16, MOST_PLACES = 1 << 16, PLACES_A_SLOT = 2 };

/* Sixteen bytes of text. In a symbol, zeros follow its own and the last byte is its size. */
struct symbol_words {
    uint64_t low;
    uint64_t high;
};

struct finder_tables {
    struct symbol_words *symbols; /* by their codes */
    uint8_t *filter; /* for each symbol, the bit of its size modulo 8 is set at its place */
    uint16_t *slots; /* a hash table of the codes plus 1 */
    uint64_t mask;
};

static size_t places_for(size_t capacity)
{
    size_t places = 1024;
    while (places < MOST_PLACES && places < capacity * PLACES_A_SYMBOL)
        places *= 2;
    return places;
}

size_t finder_size(size_t capacity)
{
    size_t places = places_for(capacity);
    return sizeof(struct symbol_finder) + capacity * sizeof(struct symbol_words) + places +
           places / PLACES_A_SLOT * sizeof(uint16_t);
}

struct symbol_finder *finder_create(void *room, size_t capacity)
{
    struct symbol_finder *finder = memset(room, 0, finder_size(capacity));
    *finder = (struct symbol_finder){capacity, places_for(capacity) - 1};
    return finder;
}

ALWAYS_INLINE struct finder_tables tables_of(const struct symbol_finder *finder)
{
    struct symbol_words *symbols = (struct symbol_words *)(finder + 1);
    uint8_t *filter = (uint8_t *)(symbols + finder->capacity);
    return (struct finder_tables){symbols, filter, (uint16_t *)(filter + finder->mask + 1),
                                  finder->mask};
}

ALWAYS_INLINE struct symbol_words words_at(const char *at)
{
    struct symbol_words words;
    memcpy(&words, at, sizeof words);
    return (struct symbol_words){le64toh(words.low), le64toh(words.high)};
}

ALWAYS_INLINE struct symbol_words symbol_of(struct symbol_words text, size_t size)
{
    static const signed char ones_then_zeros[2 * VECTOR_SIZE] = {-1, -1, -1, -1, -1, -1, -1, -1,
                                                                 -1, -1, -1, -1, -1, -1, -1, -1};
    struct symbol_words kept = words_at((const char *)ones_then_zeros + VECTOR_SIZE - size);
    return (struct symbol_words){text.low & kept.low, (text.high & kept.high) | size << 56};
}

/* The low bytes of a product depend only on the low bytes of its factors. So one multiplication
 * hashes all the starts of a word, and a start's place is the top of as many bytes as it has. */
ALWAYS_INLINE uint64_t filter_place(struct symbol_words text, size_t size, uint64_t mask)
{
    const uint64_t odd = 0x9e3779b97f4a7c15;
    size_t bytes = (size - 1) % WORD + 1;
    uint64_t product = (size > WORD ? text.high : text.low) * odd;
    uint64_t top = bytes > 1 ? product >> (8 * bytes - 16) : product & 0xff;
    return (size > WORD ? top ^ text.low * odd >> 48 : top) & mask;
}

ALWAYS_INLINE uint8_t filter_bit(size_t size)
{
    return (uint8_t)(1U << (size - 1) % WORD);
}

/* The symbol's slot, or the free one where it belongs. */
ALWAYS_INLINE uint16_t *slot_of(const struct finder_tables *tables, struct symbol_words symbol)
{
    uint64_t place = (symbol.low * 0xbf58476d1ce4e5b9 + symbol.high * 0x94d049bb133111eb) >> 48;
    for (;; place++) {
        uint16_t *slot = &tables->slots[place & tables->mask / PLACES_A_SLOT];
        if (UNLIKELY(!*slot))
            return slot;
        const struct symbol_words *other = &tables->symbols[*slot - 1];
        if (LIKELY(!((other->low ^ symbol.low) | (other->high ^ symbol.high))))
            return slot;
    }
}

void finder_add(struct symbol_finder *finder, struct text symbol, uint32_t code)
{
    if (!symbol.size)
        return;
    struct finder_tables tables = tables_of(finder);
    char padded[VECTOR_SIZE] = {0};
    memcpy(padded, symbol.data, symbol.size);
    struct symbol_words words = symbol_of(words_at(padded), symbol.size);
    tables.filter[filter_place(words, symbol.size, tables.mask)] |= filter_bit(symbol.size);
    *slot_of(&tables, words) = (uint16_t)(code + 1);
    tables.symbols[code] = words;
}

/* Bit N is set if the text may start with a symbol of N + 1 bytes. */
ALWAYS_INLINE unsigned possible_sizes(const struct finder_tables *tables, struct symbol_words text)
{
    unsigned bits[2] = {0, 0};
#pragma GCC unroll 16
    for (size_t size = 1; size <= LONGEST_SYMBOL; size++)
        bits[size > WORD] |=
            tables->filter[filter_place(text, size, tables->mask)] & filter_bit(size);
    return bits[0] | bits[1] << WORD;
}

void split_start(struct symbol_split *split, struct text text)
{
    size_t last = text.size < VECTOR_SIZE ? text.size : VECTOR_SIZE;
    *split = (struct symbol_split){.rest = text};
    bytes_put(split->tail + VECTOR_SIZE - last, (struct text){text.data + text.size - last, last});
}

ALWAYS_INLINE size_t take_longest(const struct finder_tables *tables, struct text *rest,
                                  const char *tail, uint32_t *code)
{
    size_t most = rest->size < LONGEST_SYMBOL ? rest->size : LONGEST_SYMBOL;
    struct symbol_words text =
        words_at(LIKELY(rest->size >= VECTOR_SIZE) ? rest->data : tail + VECTOR_SIZE - most);
    for (unsigned sizes = possible_sizes(tables, text) & ((1U << most) - 1); sizes;) {
        size_t size = 32 - (size_t)__builtin_clz(sizes);
        uint16_t found = *slot_of(tables, symbol_of(text, size));
        if (LIKELY(found)) {
            *code = found - 1U;
            *rest = (struct text){rest->data + size, rest->size - size};
            return size;
        }
        sizes ^= 1U << (size - 1);
    }
    return 0;
}

size_t split_take(struct symbol_split *split, const struct symbol_finder *finder, uint32_t *code)
{
    struct finder_tables tables = tables_of(finder);
    return take_longest(&tables, &split->rest, split->tail, code);
}

char *finder_encode(const struct symbol_finder *finder, unsigned code_bits, struct text text,
                    char *out)
{
    const struct finder_tables tables = tables_of(finder);
    struct bit_writer writer = {.at = out};
    const char *limit = out + text.size + 1;
    struct symbol_split split;
    split_start(&split, text);
    while (text.size && writer.at <= limit) {
        uint32_t code;
        if (!take_longest(&tables, &text, split.tail, &code))
            return NULL;
        bits_put(&writer, code, code_bits);
    }
    return bits_end(&writer) <= limit ? bits_end(&writer) : NULL;
}
