/* Parquet's two encodings of integers. Their bytes must be followed by PAGE_PADDING more. */
#pragma once

#include "daemon/reader/parquet/wire.h"

/* Runs of one number, and runs of bit-packed ones: levels, booleans and dictionary indexes. */
struct hybrid_decoder {
    struct text rest;
    unsigned width; /* in bits, at most 32 */

    /* The current run. */
    uint64_t left;
    uint32_t repeated;
    const char *packed; /* NULL if it repeats one number */
    uint64_t bit;
    bool is_reversed; /* the first number has a byte's highest bits */
};

/* For `bytes` that are one bit-packed run with no header. */
struct hybrid_decoder hybrid_of_packed(struct text bytes, unsigned width, bool is_reversed);

/* False if the numbers run out. */
bool hybrid_take(struct hybrid_decoder *decoder, uint32_t *out, size_t count);

/* Passes over the next `count` numbers if the current run shows that all are `number`. */
bool hybrid_skip_repeats(struct hybrid_decoder *decoder, uint32_t number, size_t count);

/* Differences, bit-packed in blocks of miniblocks. */
struct difference_decoder {
    struct text rest;
    uint64_t miniblocks; /* in a block */
    uint64_t miniblock_size;
    uint64_t unpacked; /* the numbers in the miniblocks that are yet to come */
    uint64_t last;
    bool at_first;

    uint64_t least;     /* of the block's differences */
    struct text widths; /* of its remaining miniblocks */
    unsigned width;
    uint64_t left;
    const char *packed;
    uint64_t bit;
};

/* Takes all the encoded numbers off `rest`. False if they are malformed. */
bool differences_start(struct difference_decoder *decoder, struct text *rest);

/* Numbers of 32 bits come in the low half. False if the numbers run out. */
bool differences_take(struct difference_decoder *decoder, uint64_t *out, size_t count);
