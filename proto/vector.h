/*
 * Sixteen bytes compared at once. The compiler turns the comparisons into SSE2, NEON or scalar
 * code; only the step from their result to a bit mask has to be spelled for each.
 */
#pragma once

#include <stdint.h>
#include <string.h>

#if defined(__SSE2__)
#include <emmintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

enum { VECTOR_SIZE = 16 };

/* Signed, so that `< ' '` finds control characters and bytes beyond ASCII together. */
typedef signed char byte_vector __attribute__((vector_size(VECTOR_SIZE)));

static inline byte_vector vector_load(const char *at)
{
    byte_vector bytes;
    memcpy(&bytes, at, sizeof bytes);
    return bytes;
}

/* Bit N is set if the comparison held for byte N. */
static inline unsigned vector_mask(byte_vector compared)
{
#if defined(__SSE2__)
    return (unsigned)_mm_movemask_epi8((__m128i)compared);
#elif defined(__aarch64__)
    const uint8x16_t weights = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    uint8x16_t bits = vandq_u8((uint8x16_t)compared, weights);
    return vaddv_u8(vget_low_u8(bits)) | (unsigned)vaddv_u8(vget_high_u8(bits)) << 8;
#else
    unsigned mask = 0;
    for (unsigned i = 0; i < VECTOR_SIZE; i++)
        mask |= (compared[i] & 1U) << i;
    return mask;
#endif
}

/* Bit N is set if the Nth of sixteen int32_t is greater than `number`. */
static inline unsigned vector_greater_of_16(const char *at, int32_t number)
{
#if defined(__SSE2__)
    const __m128i *words = (const __m128i *)at;
    __m128i all = _mm_set1_epi32(number);
    __m128i low = _mm_packs_epi32(_mm_cmpgt_epi32(_mm_loadu_si128(words), all),
                                  _mm_cmpgt_epi32(_mm_loadu_si128(words + 1), all));
    __m128i high = _mm_packs_epi32(_mm_cmpgt_epi32(_mm_loadu_si128(words + 2), all),
                                   _mm_cmpgt_epi32(_mm_loadu_si128(words + 3), all));
    return (unsigned)_mm_movemask_epi8(_mm_packs_epi16(low, high));
#else
    int32_t words[VECTOR_SIZE];
    memcpy(words, at, sizeof words);
    byte_vector greater;
    for (unsigned i = 0; i < VECTOR_SIZE; i++)
        greater[i] = -(words[i] > number);
    return vector_mask(greater);
#endif
}

/* Skips the ASCII that a JSON string holds unescaped. */
static inline const char *skip_plain_ascii(const char *at, const char *end)
{
    for (; end - at >= VECTOR_SIZE; at += VECTOR_SIZE) {
        byte_vector bytes = vector_load(at);
        unsigned stops = vector_mask((bytes == '"') | (bytes == '\\') | (bytes < ' '));
        if (stops)
            return at + __builtin_ctz(stops);
    }
    while (at < end && *at != '"' && *at != '\\' && (signed char)*at >= ' ')
        at++;
    return at;
}
