/*
 * The bytes of one layer of an image, and where they lie. Their address never changes, but their
 * owner may move their pages between memory and a file while they are being read.
 *
 * A file can rot or be written to at any time. So while the bytes lie in one, a reader checks each
 * block against its checksum just before it uses the block. A reader that meets a bad block sets
 * `damaged` and behaves as if there were no such row, and the caller must then discard its result.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "proto/text.h"

/* Small, since a lookup checks two whole blocks; the checksums still add only 0.4%. */
enum { CHECKED_BLOCK = 1024 };

struct image_bytes {
    struct text text;                    /* page-aligned */
    _Atomic(const uint32_t *) checksums; /* one for each block; NULL if reads need no check */
    uint32_t salt;                       /* of those checksums */
    atomic_bool on_disk;                 /* a read may have to wait */
    atomic_bool damaged;
};

static inline uint64_t image_block_count(uint64_t size)
{
    return (size + CHECKED_BLOCK - 1) / CHECKED_BLOCK;
}

/* The last block may be short. Each file has a salt of its own, so that another file which is
 * copied over it fails, although it brings its checksums along. */
uint32_t image_block_checksum(struct text image, uint64_t block, uint32_t salt);

/* Checks the blocks that hold the bytes from `from` up to `to`, or up to the image's end. */
bool image_bytes_check_blocks(struct image_bytes *bytes, uint64_t from, uint64_t to);

static inline bool image_bytes_need_check(const struct image_bytes *bytes)
{
    return atomic_load_explicit(&bytes->checksums, memory_order_acquire);
}

static inline bool image_bytes_check(struct image_bytes *bytes, uint64_t offset, uint64_t size)
{
    return !image_bytes_need_check(bytes) || image_bytes_check_blocks(bytes, offset, offset + size);
}
