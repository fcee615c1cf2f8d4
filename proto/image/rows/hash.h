/* XXH3, compiled into its callers: for a short key the call would cost as much as the hash. */
#pragma once

#ifndef __clang_analyzer__
#define XXH_INLINE_ALL
#endif
#include <xxhash.h>

#include "proto/bytes.h"

static inline __attribute__((flatten)) uint64_t hash_short_text(struct text text, uint64_t seed)
{
    if (text.size > 16)
        __builtin_unreachable();
    return XXH3_64bits_withSeed(text.data, text.size, seed);
}

ALWAYS_INLINE uint64_t hash_text(struct text text, uint64_t seed)
{
    if (LIKELY(text.size <= 16))
        return hash_short_text(text, seed);
    return XXH3_64bits_withSeed(text.data, text.size, seed);
}
