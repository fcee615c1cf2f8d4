/* 128-bit XXH3 digests, for version ids, checksums and telling settings apart. */
#pragma once

#include <stdint.h>

#include "proto/text.h"

struct digest {
    uint64_t high;
    uint64_t low;
};

enum { DIGEST_HEX_SIZE = 33 };

struct digest digest_of(struct text bytes);

/* Extends a digest by another; the order counts. */
struct digest digest_chain(struct digest first, struct digest second);

static inline void digest_extend(struct digest *digest, struct text bytes)
{
    *digest = digest_chain(*digest, digest_of(bytes));
}

static inline bool digest_equal(struct digest a, struct digest b)
{
    return a.high == b.high && a.low == b.low;
}

const char *digest_hex(char out[DIGEST_HEX_SIZE], struct digest digest);

/* The digest of bytes that arrive in pieces. */
struct digester;
struct digester *digester_create(void);
void digester_add(struct digester *digester, struct text bytes);
/* Also resets the digester for the next bytes. */
struct digest digester_finish(struct digester *digester);
void digester_free(struct digester *digester);
