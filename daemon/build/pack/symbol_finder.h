/*
 * Finds the longest symbol that a text starts with, and so packs texts by a symbol table.
 *
 * A symbol's size is unpredictable, so a walk through a trie would end in a mispredicted branch for
 * each. Instead a filter is asked about all sizes at once, without a branch. A hash table then
 * confirms the longest, while the processor has gone on to the next symbol.
 */
#pragma once

#include "proto/image/rows/codec.h"

/* Its tables follow it, so it may be moved. */
struct symbol_finder {
    uint64_t capacity;
    uint64_t mask; /* of a place in the filter */
};

/* The room that one for up to `capacity` symbols takes. That is at most 8,192. */
size_t finder_size(size_t capacity);

struct symbol_finder *finder_create(void *room, size_t capacity);

/* The code is below the capacity. An empty symbol is left out. */
void finder_add(struct symbol_finder *finder, struct text symbol, uint32_t code);

/* A text that is being split into symbols. */
struct symbol_split {
    struct text rest;
    char tail[2 * VECTOR_SIZE]; /* its last bytes end in the middle, so a vector can be read */
};

void split_start(struct symbol_split *split, struct text text);

/* Takes the longest symbol off the text, and returns its size; 0 if there is none. */
size_t split_take(struct symbol_split *split, const struct symbol_finder *finder, uint32_t *code);

/* Returns the end of the packed bytes. NULL if a symbol is lacking, or they would be more than one
 * byte longer than the text. `out` has room for the text and BIT_WRITER_SLACK + 2. */
char *finder_encode(const struct symbol_finder *finder, unsigned code_bits, struct text text,
                    char *out);
