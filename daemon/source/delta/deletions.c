/*
 * A file has a byte for its version, and then for each vector its size, its bytes and their CRC-32,
 * both numbers big-endian. A vector is a magic number and a 64-bit Roaring bitmap in the portable
 * format: a count, and for each upper half of the row numbers that half and a 32-bit bitmap.
 */
#include "daemon/source/delta/deletions.h"

#include <arpa/inet.h>

#include <isa-l/crc.h>
#include <roaring/roaring.h>

#include "daemon/reader/parquet/wire.h"

enum {
    VECTOR_MAGIC = 1681511377,
    ENCODED_UUID_SIZE = 20,
    /* In memory a container has some dozens of bytes besides its numbers. */
    CONTAINER_OVERHEAD = 80,
};

/* Z85: five characters for four bytes. */
static bool decode_z85(struct text text, unsigned char *out)
{
    static const char alphabet[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                   ".-:+=^!/*?&<>()[]{}@%$#";
    for (struct text group; wire_take(&text, 5, &group); out += 4) {
        uint32_t number = 0;
        for (size_t i = 0; i < group.size; i++) {
            const char *digit = memchr(alphabet, group.data[i], sizeof alphabet - 1);
            if (!digit)
                return false;
            number = number * 85 + (uint32_t)(digit - alphabet);
        }
        number = htonl(number);
        memcpy(out, &number, sizeof number);
    }
    return !text.size;
}

const char *deletions_path(const struct deletion_vector *vector, struct delta_pool *pool,
                           struct error *err)
{
    if (vector->storage == 'p')
        return vector->place;
    struct text rest = text_of(vector->place);
    struct text folder;
    unsigned char uuid[16];
    if (!wire_take(&rest, rest.size - ENCODED_UUID_SIZE, &folder) || !decode_z85(rest, uuid)) {
        (void)delta_damaged(err, "a deletion vector's UUID is malformed");
        return NULL;
    }
    struct buffer path = {0};
    buffer_append_text(&path, folder);
    buffer_append_string(&path, folder.size ? "/deletion_vector_" : "deletion_vector_");
    for (size_t i = 0; i < sizeof uuid; i++)
        buffer_printf(&path, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", uuid[i]);
    buffer_append_string(&path, ".bin");
    return delta_pool_keep(pool, &path, err);
}

static bool find_in_file(const struct deletion_vector *vector, struct text file, struct text *bytes)
{
    struct text skipped;
    struct text size;
    struct text checksum;
    /* The first vector may leave its offset out. */
    return file.size && *file.data == 1 &&
           wire_take(&file, (uint64_t)vector->offset ?: 1, &skipped) &&
           wire_take(&file, 4, &size) && ntohl(wire_load32(size.data)) == vector->size &&
           wire_take(&file, (uint64_t)vector->size, bytes) && wire_take(&file, 4, &checksum) &&
           ntohl(wire_load32(checksum.data)) ==
               crc32_gzip_refl(0, (const unsigned char *)bytes->data, bytes->size);
}

static bool find_bytes(const struct deletion_vector *vector, struct text file,
                       struct delta_pool *pool, struct text *bytes, struct error *err)
{
    if (vector->storage != 'i')
        return find_in_file(vector, file, bytes) ||
               delta_damaged(err, "a deletion vector has the wrong size or checksum");
    struct text encoded = text_of(vector->place);
    struct text decoded = {delta_pool_take(pool, encoded.size / 5 * 4, err), encoded.size / 5 * 4};
    return decoded.data && ((decode_z85(encoded, (unsigned char *)decoded.data) &&
                             wire_take(&decoded, (uint64_t)vector->size, bytes)) ||
                            delta_damaged(err, "an inline deletion vector is malformed"));
}

/* No file has 2^32 rows, so a vector has one bitmap or none. */
static bool take_header(struct text *bytes, bool *is_empty)
{
    struct text header;
    if (!wire_take(bytes, 12, &header) || wire_load32(header.data) != VECTOR_MAGIC)
        return false;
    *is_empty = wire_load64(header.data + 4) == 0;
    return *is_empty || (wire_load64(header.data + 4) == 1 && wire_take(bytes, 4, &header) &&
                         wire_load32(header.data) == 0 &&
                         roaring_bitmap_portable_deserialize_size(bytes->data, bytes->size));
}

roaring_bitmap_t *deletions_decode(const struct deletion_vector *vector, struct text file,
                                   struct delta_pool *pool, struct error *err)
{
    struct text bytes = {0};
    bool is_empty;
    if (!find_bytes(vector, file, pool, &bytes, err) ||
        !(take_header(&bytes, &is_empty) || delta_damaged(err, "a deletion vector is malformed")))
        return NULL;
    roaring_bitmap_t *bitmap =
        is_empty ? roaring_bitmap_create()
                 : roaring_bitmap_portable_deserialize_safe(bytes.data, bytes.size);
    if (!bitmap) {
        (void)error_no_memory(err);
        return NULL;
    }
    size_t containers = (size_t)bitmap->high_low_container.size;
    if (delta_pool_charge(pool, bytes.size + containers * CONTAINER_OVERHEAD, err) &&
        (roaring_bitmap_get_cardinality(bitmap) == (uint64_t)vector->rows ||
         delta_damaged(err, "a deletion vector has more or fewer rows than the log says")))
        return bitmap;
    roaring_bitmap_free(bitmap);
    return NULL;
}
