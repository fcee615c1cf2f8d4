#include "daemon/build/pack/symbol_trie.h"

#include "daemon/build/pack/bit_writer.h"

/* The edges are numbered from 2, so that no label is 0. */
enum { ROOT = 1, FIRST_EDGE };

struct trie_walk {
    uint32_t hash;
    uint32_t number;
    uint32_t label;
};

unsigned trie_bits(size_t bytes)
{
    unsigned bits = 8;
    while ((size_t)1 << bits < 2 * bytes)
        bits++;
    return bits;
}

/* The edge for the next byte, or the free place where it belongs. */
ALWAYS_INLINE struct trie_edge *step(struct symbol_trie trie, struct trie_walk *walk, char byte)
{
    walk->hash = (walk->hash + (uint8_t)byte + 1) * 0x9e3779b1U;
    walk->hash ^= walk->hash >> 15;
    walk->label = walk->number << 8 | (uint8_t)byte;
    uint32_t place = walk->hash >> (32 - trie.bits);
    while (trie.edges[place].label != walk->label && trie.edges[place].label)
        place = (place + 1) & ((1U << trie.bits) - 1);
    walk->number = FIRST_EDGE + place;
    return &trie.edges[place];
}

void trie_add(struct symbol_trie trie, struct text symbol, uint32_t code)
{
    struct trie_walk walk = {.number = ROOT};
    for (size_t i = 0; i < symbol.size; i++) {
        struct trie_edge *edge = step(trie, &walk, symbol.data[i]);
        edge->label = walk.label;
        edge->code = i + 1 == symbol.size ? code + 1 : edge->code;
    }
}

ALWAYS_INLINE size_t longest_match(struct symbol_trie trie, struct text text, uint32_t *code)
{
    struct trie_walk walk = {.number = ROOT};
    uint64_t longest = 0;
    for (size_t size = 1; size <= text.size; size++) {
        struct trie_edge edge = *step(trie, &walk, text.data[size - 1]);
        if (!edge.label)
            break;
        /* Whether a symbol ends here is unpredictable, so this has no branch. */
        uint64_t match = (size << 32 | edge.code) & -(uint64_t)(edge.code != 0);
        longest = match > longest ? match : longest;
    }
    *code = (uint32_t)longest - 1;
    return longest >> 32;
}

size_t trie_match(struct symbol_trie trie, struct text text, uint32_t *code)
{
    return longest_match(trie, text, code);
}

char *trie_encode(struct symbol_trie trie, unsigned code_bits, struct text text, char *out)
{
    struct bit_writer writer = {.at = out};
    const char *limit = out + text.size + 1;
    while (text.size && writer.at <= limit) {
        uint32_t code;
        size_t size = longest_match(trie, text, &code);
        if (!size)
            return NULL;
        bits_put(&writer, code, code_bits);
        text = (struct text){text.data + size, text.size - size};
    }
    return bits_end(&writer) <= limit ? bits_end(&writer) : NULL;
}
