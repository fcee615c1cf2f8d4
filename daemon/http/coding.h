/* Content codings: which one a client prefers, and compressing an answer with it. */
#pragma once

#include "proto/buffer.h"

enum content_coding { CODING_IDENTITY, CODING_ZSTD, CODING_GZIP, CODING_COUNT };

extern const char *const coding_names[CODING_COUNT];

/* From the value of Accept-Encoding. If the client refuses everything, it still gets identity. */
enum content_coding coding_choose(struct text accepted);

/* Compresses one answer, on one thread at a time. */
struct body_encoder;

/* For zstd or gzip. NULL without memory. */
struct body_encoder *encoder_create(enum content_coding coding);

/* Replaces the next piece of the answer by bytes from which a client can restore all of that piece.
 * Without memory it marks `piece` as failed. */
void encoder_run(struct body_encoder *encoder, struct buffer *piece, bool last);

/* The memory that it holds. Both of these take NULL. */
size_t encoder_size(const struct body_encoder *encoder);
void encoder_free(struct body_encoder *encoder);
