/* Chooses a column's symbol table from a sample of its texts. */
#pragma once

#include "daemon/build/pack/sample.h"
#include "daemon/build/pack/symbol_trie.h"

/* Trains a table for a column of about `column_size` bytes. It lies in `room`, which the next call
 * may use again. `*size` gets the codec's size. */
const struct codec *symbols_train(const struct column_sample *sample, uint64_t column_size,
                                  struct region *room, size_t *size, struct error *err);

/* Of all its symbols together. */
static inline size_t symbols_size(const struct codec *codec)
{
    return symbol_offsets(codec)[1U << codec->bits];
}

/* Fills an empty trie of trie_bits(symbols_size(codec)). */
void symbols_fill_trie(const struct codec *codec, struct symbol_trie trie);
