/* Decodes a page's values to their plain bytes, in any encoding but a dictionary's. */
#pragma once

#include "daemon/reader/parquet/footer.h"
#include "daemon/reader/parquet/integers.h"

enum page_encoding {
    ENCODING_PLAIN,
    ENCODING_PLAIN_DICTIONARY = 2,
    ENCODING_RLE,
    ENCODING_BIT_PACKED,
    ENCODING_DELTA_BINARY_PACKED,
    ENCODING_DELTA_LENGTH_BYTE_ARRAY,
    ENCODING_DELTA_BYTE_ARRAY,
    ENCODING_RLE_DICTIONARY,
    ENCODING_BYTE_STREAM_SPLIT,
};

/* All zeros to begin with; `decoded` is to be freed. */
struct value_decoder {
    bool (*take)(struct value_decoder *decoder, struct cell *cells, size_t count,
                 struct error *err);
    uint32_t width;
    struct text rest;
    size_t taken;
    struct hybrid_decoder booleans;
    struct difference_decoder numbers; /* integers, or the lengths of bytes */
    struct difference_decoder prefixes;
    struct text previous; /* the value that the next prefix is of; it lies in `decoded` */
    struct region decoded;
};

/* After this, `take` sets the `text` of up to BATCH_ROWS cells, which lasts until its next call.
 * A boolean becomes a byte. */
bool values_start(struct value_decoder *decoder, const struct schema_node *leaf, int64_t encoding,
                  struct text bytes, struct error *err);
