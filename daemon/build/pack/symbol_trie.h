/* Finds the longest symbol that a text starts with, and so packs texts by a symbol table. */
#pragma once

#include "proto/image/rows/codec.h"

/* An edge lies where the hash of the whole text up to it says. So the processor can fetch the next
 * edge before it has seen this one, which it could not in a tree of pointers. */
struct trie_edge {
    uint32_t label; /* the number of the edge before it << 8 | its byte; 0 in a free place */
    uint32_t code;  /* of the symbol that ends here, plus 1; or 0 */
};

struct symbol_trie {
    struct trie_edge *edges; /* 1 << bits of them, zeros at first */
    unsigned bits;
};

/* For symbols of this many bytes together. */
unsigned trie_bits(size_t bytes);

void trie_add(struct symbol_trie trie, struct text symbol, uint32_t code);

/* The size of the longest symbol, or 0 if there is none. */
size_t trie_match(struct symbol_trie trie, struct text text, uint32_t *code);

/* Returns the end of the packed bytes. NULL if a symbol is lacking, or they would be more than one
 * byte longer than the text. `out` has room for the text and BIT_WRITER_SLACK + 2. */
char *trie_encode(struct symbol_trie trie, unsigned code_bits, struct text text, char *out);
