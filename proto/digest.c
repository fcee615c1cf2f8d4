#include "proto/digest.h"

#include <endian.h>
#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

static struct digest from_hash(XXH128_hash_t hash)
{
    return (struct digest){hash.high64, hash.low64};
}

struct digest digest_of(struct text bytes)
{
    return from_hash(XXH3_128bits(bytes.data, bytes.size));
}

struct digest digest_chain(struct digest first, struct digest second)
{
    uint64_t words[] = {htole64(first.high), htole64(first.low), htole64(second.high),
                        htole64(second.low)};
    return from_hash(XXH3_128bits(words, sizeof words));
}

const char *digest_hex(char out[DIGEST_HEX_SIZE], struct digest digest)
{
    snprintf(out, DIGEST_HEX_SIZE, "%016" PRIx64 "%016" PRIx64, digest.high, digest.low);
    return out;
}

struct digester *digester_create(void)
{
    XXH3_state_t *state = XXH3_createState();
    if (state)
        XXH3_128bits_reset(state);
    return (struct digester *)state;
}

void digester_add(struct digester *digester, struct text bytes)
{
    XXH3_128bits_update((XXH3_state_t *)digester, bytes.data, bytes.size);
}

struct digest digester_finish(struct digester *digester)
{
    XXH3_state_t *state = (XXH3_state_t *)digester;
    struct digest digest = from_hash(XXH3_128bits_digest(state));
    XXH3_128bits_reset(state);
    return digest;
}

void digester_free(struct digester *digester)
{
    XXH3_freeState((XXH3_state_t *)digester);
}
