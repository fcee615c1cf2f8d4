/* The codecs of a layer that is being packed: chooses one for each column, and packs texts. */
#pragma once

#include "daemon/build/pack/bit_writer.h"
#include "daemon/build/pack/sample.h"

/* Starts as zeros, but for the folders of its regions. Then no column has a codec. */
struct encoder_set {
    struct region section; /* as the layer will have it */
    size_t section_size;
    struct region encoders; /* by the codec's number */
    struct region finders;
    size_t finders_size;
    struct dictionary view; /* only its codecs */
};

/* A smaller column gets no codec. */
enum { SMALLEST_PACKED = 1 << 10 };

/* Gives a column the codec that saves most, if any saves enough. The column has `scale` times as
 * many texts as the sample. `room` is working space. */
bool encoders_choose(struct encoder_set *set, uint32_t slots, const struct column_sample *sample,
                     double scale, struct region *room, struct error *err);

/* How much more room than the text's size encoders_pack needs. */
enum { PACKING_SLACK = BIT_WRITER_SLACK + 4 };

/* For a number that has a codec in `view`. Returns the end of the packed bytes, or NULL if the text
 * is to stay as it is. */
char *encoders_pack(const struct encoder_set *set, uint32_t number, struct text text, char *out);

void encoders_free(struct encoder_set *set);
