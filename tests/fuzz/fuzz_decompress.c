/* A stream gives the same bytes whole as in pieces. */
#include "proto/decompress.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_OUTPUT = 1 << 20 };

static bool collect(void *context, struct text bytes, struct error *err)
{
    struct buffer *out = context;
    buffer_append_text(out, bytes);
    return out->size <= MOST_OUTPUT || error_set(err, ERROR_TOO_LARGE, "enough");
}

static bool unpack(struct text bytes, size_t piece, bool is_deflate, struct buffer *out)
{
    struct error err;
    struct decompressor *decompressor =
        (is_deflate ? decompressor_create_for_deflate : decompressor_create)(collect, out);
    bool going = true;
    for (size_t at = 0, size; going && at < bytes.size; at += size) {
        size = piece < bytes.size - at ? piece : bytes.size - at;
        going = decompressor_feed(decompressor, (struct text){bytes.data + at, size}, &err);
    }
    going = going && decompressor_finish(decompressor, &err);
    decompressor_free(decompressor);
    return going;
}

void fuzz(struct text input)
{
    unsigned choice = fuzz_take_byte(&input);
    size_t piece = 1 + choice % 16;
    bool is_deflate = choice >= 128;
    struct buffer whole = {0};
    struct buffer cut = {0};
    /* The libraries notice some kinds of damage only on one of their two paths. */
    if (unpack(input, SIZE_MAX, is_deflate, &whole) && unpack(input, piece, is_deflate, &cut))
        REQUIRE(text_equal(buffer_text(&whole), buffer_text(&cut)));
    buffer_free(&whole);
    buffer_free(&cut);
}
