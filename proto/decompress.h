/* Streaming gzip, zstd, bzip2 and xz, known by their magic bytes. Other input passes uncopied. */
#pragma once

#include <stdint.h>

#include "proto/error.h"

struct decompressor;

typedef bool decompressor_output(void *context, struct text bytes, struct error *err);

struct decompressor *decompressor_create(decompressor_output *output, void *context);

/* For one stream of HTTP's deflate, which has no magic bytes: zlib's format, or the bare data. */
struct decompressor *decompressor_create_for_deflate(decompressor_output *output, void *context);

/* Has a codec's window paid for as it fills. It is refunded at the end of each stream. */
void decompressor_set_budget(struct decompressor *decompressor,
                             bool (*charge)(uint64_t bytes, struct error *err),
                             void (*refund)(uint64_t bytes));

/* Takes input cut at any byte. Output comes in bounded pieces, however well it was packed. */
bool decompressor_feed(struct decompressor *decompressor, struct text bytes, struct error *err);

/* Fails with ERROR_BAD_DATA if the stream was cut short. Then it is ready for another stream. */
bool decompressor_finish(struct decompressor *decompressor, struct error *err);

void decompressor_free(struct decompressor *decompressor);
