/* Converts text in a named encoding to UTF-8, through iconv. */
#pragma once

#include "proto/error.h"

struct transcoder;

/* Leaves `*transcoder` NULL if the encoding is NULL or UTF-8. An unknown one: ERROR_BAD_CONFIG. */
bool transcoder_create(const char *encoding, struct transcoder **transcoder, struct error *err);

/*
 * Converts the start of `bytes`, which may be cut anywhere, and takes it off them. `converted`
 * lasts until the next call. False at bytes that the encoding does not have; `converted` is then
 * the text before them.
 */
bool transcoder_convert(struct transcoder *transcoder, struct text *bytes, struct text *converted);

/* The rest of the text. False if it ends within a character. */
bool transcoder_finish(struct transcoder *transcoder, struct text *converted);

void transcoder_free(struct transcoder *transcoder);
