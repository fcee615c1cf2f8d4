/* Texts from random rows of an image, from which its codecs are chosen. */
#pragma once

#include "daemon/base/memory.h"
#include "daemon/build/rows/pairs.h"

enum { LONGEST_SAMPLED = 2048 };

/* Starts as zeros, but for the folders of its regions. */
struct sample {
    struct region bytes;
    size_t size;
    struct region texts; /* pairs: the codec's number << 1 | string, and the offset << 16 | size */
    size_t count;
};

/* A sample's texts of one column and type, in random order. */
struct column_sample {
    const char *bytes;
    const struct sort_pair *texts;
    size_t count;
    uint32_t codec_number;
    bool string;
};

/* Keeps only the start of a long text. */
bool sample_add(struct sample *sample, uint32_t codec_number, bool string, struct text text,
                struct error *err);

void sample_sort(struct sample *sample);

/* Takes the column at `*position` of a sorted sample: its strings or the rest, whichever has more
 * bytes. False after the last. */
bool sample_next_column(const struct sample *sample, size_t *position,
                        struct column_sample *column);

void sample_free(struct sample *sample);

static inline struct text sampled_text(const struct column_sample *column, size_t index)
{
    uint64_t place = column->texts[index].minor;
    return (struct text){column->bytes + (place >> 16), (uint16_t)place};
}

size_t sampled_size(const struct column_sample *column);
