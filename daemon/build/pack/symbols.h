/* Chooses a column's symbol table from a sample of its texts. */
#pragma once

#include "daemon/build/pack/sample.h"
#include "daemon/build/pack/symbol_finder.h"

/* Trains a table for a column of about `column_size` bytes. It lies in `room`, which the next call
 * may use again. `*size` gets the codec's size. */
const struct codec *symbols_train(const struct column_sample *sample, uint64_t column_size,
                                  struct region *room, size_t *size, struct error *err);

/* Makes the table's finder in `room`, which has finder_size for its number of codes. */
void symbols_make_finder(const struct codec *codec, void *room);
