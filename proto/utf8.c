#include "proto/utf8.h"

#include "proto/vector.h"

static size_t announced_size(unsigned char lead)
{
    if (lead < 0x80)
        return 1;
    if (lead < 0xC2 || lead > 0xF4)
        return 0;
    return 2 + (size_t)(lead >= 0xE0) + (size_t)(lead >= 0xF0);
}

/* The second byte's range rules out overlong forms, surrogates and all past U+10FFFF. */
static bool continues_well(const unsigned char *bytes, size_t size)
{
    if (size < 2)
        return true;
    if ((bytes[0] == 0xE0 && bytes[1] < 0xA0) || (bytes[0] == 0xED && bytes[1] > 0x9F) ||
        (bytes[0] == 0xF0 && bytes[1] < 0x90) || (bytes[0] == 0xF4 && bytes[1] > 0x8F))
        return false;
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return false;
    }
    return true;
}

size_t utf8_any_character_size(struct text text)
{
    const unsigned char *bytes = (const unsigned char *)text.data;
    size_t size = text.size ? announced_size(bytes[0]) : 0;
    return size <= text.size && continues_well(bytes, size) ? size : 0;
}

bool utf8_is_cut(struct text text)
{
    const unsigned char *bytes = (const unsigned char *)text.data;
    return text.size && announced_size(bytes[0]) > text.size && continues_well(bytes, text.size);
}

/* A byte is judged together with the three before it, so whole vectors are checked at once. */
enum { LOOK_BACK = 3 };

typedef unsigned char unsigned_vector __attribute__((vector_size(VECTOR_SIZE)));

/* Whether a byte at `at` cannot follow those before it. The comparisons are signed where that is
 * cheaper: the bytes that continue a character are the lowest then. */
static inline bool has_fault(const char *at)
{
    byte_vector bytes = vector_load(at);
    unsigned_vector before = (unsigned_vector)vector_load(at - 1);
    byte_vector must_continue = (before >= 0xC0) | ((unsigned_vector)vector_load(at - 2) >= 0xE0) |
                                ((unsigned_vector)vector_load(at - 3) >= 0xF0);
    byte_vector below_a0 = bytes < (signed char)0xA0;
    byte_vector below_90 = bytes < (signed char)0x90;
    return vector_mask((must_continue ^ (bytes < (signed char)0xC0)) | ((before & 0xFE) == 0xC0) |
                       (before > 0xF4) | ((before == 0xE0) & below_a0) |
                       ((before == 0xED) & ~below_a0) | ((before == 0xF0) & below_90) |
                       ((before == 0xF4) & ~below_90));
}

static size_t skip_ascii(struct text text, size_t at)
{
    for (; text.size - at >= VECTOR_SIZE; at += VECTOR_SIZE) {
        unsigned high = vector_mask(vector_load(text.data + at) < 0);
        if (high)
            return at + (size_t)__builtin_ctz(high);
    }
    while (at < text.size && (signed char)text.data[at] >= 0)
        at++;
    return at;
}

/* From the start of a character to the start of one near the end, or near the first fault. */
static size_t skip_valid_vectors(struct text text, size_t start)
{
    size_t at = start;
    while (text.size - at >= VECTOR_SIZE && !has_fault(text.data + at))
        at += VECTOR_SIZE;
    while (at > start && (text.data[--at] & 0xC0) == 0x80)
        ;
    return at;
}

size_t utf8_valid_prefix(struct text text)
{
    size_t at = 0;
    while ((at = skip_ascii(text, at)) < text.size) {
        if (at >= LOOK_BACK)
            at = skip_valid_vectors(text, at);
        size_t size = utf8_character_size((struct text){text.data + at, text.size - at});
        if (!size)
            break;
        at += size;
    }
    return at;
}

void utf8_append_repaired(struct buffer *out, struct text text)
{
    for (;;) {
        size_t valid = utf8_valid_prefix(text);
        buffer_append(out, text.data, valid);
        if (valid == text.size)
            return;
        buffer_append_text(out, TEXT("\xEF\xBF\xBD"));
        text = (struct text){text.data + valid + 1, text.size - valid - 1};
    }
}
