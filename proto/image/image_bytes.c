#include "proto/image/image_bytes.h"

#include "proto/image/rows/hash.h"

uint32_t image_block_checksum(struct text image, uint64_t block, uint32_t salt)
{
    size_t left = image.size - block * CHECKED_BLOCK;
    uint64_t hash = XXH3_64bits(image.data + block * CHECKED_BLOCK,
                                left < CHECKED_BLOCK ? left : CHECKED_BLOCK);
    /* The block's number counts, so that a block which was written to the wrong place fails. */
    return (uint32_t)(hash + block + salt);
}

bool image_bytes_check_blocks(struct image_bytes *bytes, uint64_t from, uint64_t to)
{
    const uint32_t *checksums = bytes->checksums;
    uint64_t end = image_block_count(to < bytes->text.size ? to : bytes->text.size);
    for (uint64_t block = from / CHECKED_BLOCK; checksums && block < end; block++) {
        if (image_block_checksum(bytes->text, block, bytes->salt) != checksums[block]) {
            bytes->damaged = true;
            return false;
        }
    }
    return true;
}
