#include "proto/utf8.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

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

/*
 * Which of the `size` bytes at `at` cannot follow those before them. It is a macro for the sake of
 * two sizes. Taken as signed, the bytes that continue a character are the lowest.
 */
#define FAULTS(at, size)                                                                           \
    ({                                                                                             \
        typedef unsigned char bytes __attribute__((vector_size(size), aligned(1), may_alias));     \
        typedef signed char signed_bytes                                                           \
            __attribute__((vector_size(size), aligned(1), may_alias));                             \
        signed_bytes last = *(const signed_bytes *)(at);                                           \
        bytes before = *(const bytes *)((at)-1);                                                   \
        signed_bytes must_continue = (before >= 0xC0) | (*(const bytes *)((at)-2) >= 0xE0) |       \
                                     (*(const bytes *)((at)-3) >= 0xF0);                           \
        signed_bytes below_a0 = last < (signed char)0xA0;                                          \
        signed_bytes below_90 = last < (signed char)0x90;                                          \
        (must_continue ^ (last < (signed char)0xC0)) | ((before & 0xFE) == 0xC0) |                 \
            (before >= 0xF5) | ((before == 0xE0) & below_a0) | ((before == 0xED) & ~below_a0) |    \
            ((before == 0xF0) & below_90) | ((before == 0xF4) & ~below_90);                        \
    })

#ifdef __x86_64__
__attribute__((target("avx2"))) static size_t skip_wide_vectors(struct text text, size_t at)
{
    const size_t size = sizeof(__m256i);
    while (text.size - at >= size &&
           !_mm256_movemask_epi8((__m256i)FAULTS(text.data + at, sizeof(__m256i))))
        at += size;
    return at;
}
#endif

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
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        at = skip_wide_vectors(text, at);
#endif
    while (text.size - at >= VECTOR_SIZE && !vector_mask(FAULTS(text.data + at, VECTOR_SIZE)))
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
