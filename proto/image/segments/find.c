/* Finds ids in a segment image. All the keys of a window take each step together, so that their
 * cache misses overlap. */
#include "proto/image/segments/segment_image.h"

#include "proto/image/segments/id.h"

struct id_probe {
    struct text id; /* the key as a stored id; empty if it is too long to be one */
    uint32_t hash;
    const struct stripe *stripe; /* NULL: a miss */
    const uint32_t *bucket;
};

static bool starts_after(const struct segment_image *image, const struct stripe *stripe,
                         const struct id_probe *probe)
{
    if (stripe->first_hash != probe->hash)
        return stripe->first_hash > probe->hash;
    return text_compare(segment_image_id(image, stripe->rows_at), probe->id) > 0;
}

static void find_bucket(const struct segment_image *image, struct id_probe *probe)
{
    size_t low = 0;
    for (size_t high = image->header->stripe_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (starts_after(image, &image->stripes[middle], probe))
            high = middle;
        else
            low = middle + 1;
    }
    if (low == 0 || probe->hash > image->stripes[low - 1].last_hash)
        return;
    probe->stripe = &image->stripes[low - 1];
    probe->bucket = (const uint32_t *)(image->bytes + probe->stripe->buckets_at) +
                    stripe_bucket(probe->stripe, probe->hash);
    __builtin_prefetch(probe->bucket);
}

static row_id search_bucket(const struct segment_image *image, const struct id_probe *probe)
{
    for (uint32_t low = probe->bucket[0], high = probe->bucket[1]; low < high;) {
        uint32_t middle = low + (high - low - 1) / 2;
        row_id row = segment_image_row(image, probe->stripe, middle);
        struct text id = segment_image_id(image, row);
        if (text_equal(id, probe->id))
            return row;
        uint32_t hash = id_hash(id);
        if (hash != probe->hash ? hash > probe->hash : text_compare(id, probe->id) > 0)
            high = middle;
        else
            low = middle + 1;
    }
    return NO_ROW;
}

/* Of several rows with the value, the first in the image wins. */
static row_id find_alias(const struct segment_image *image, const struct id_probe *probe,
                         struct buffer *scratch)
{
    size_t low = 0;
    for (size_t high = image->alias_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (image->aliases[middle].hash < probe->hash)
            low = middle + 1;
        else
            high = middle;
    }
    row_id found = NO_ROW;
    struct buffer value = {0};
    for (; low < image->alias_count && image->aliases[low].hash == probe->hash; low++) {
        row_id row = image->aliases[low].row;
        if ((found == NO_ROW || row < found) &&
            text_equal(probe->id, id_of_value(segment_image_id(image, row), &value)))
            found = row;
    }
    scratch->failed |= value.failed;
    buffer_free(&value);
    return found;
}

static void start_probes(const struct segment_image *image, const struct text *keys, size_t count,
                         struct id_probe *probes, struct buffer *scratch)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += keys[i].size <= MAX_NAME_SIZE ? keys[i].size + 1 : 0;
    char *room = buffer_reserve(scratch, size);
    for (size_t i = 0; i < count; i++) {
        probes[i] = (struct id_probe){0};
        if (!room || keys[i].size > MAX_NAME_SIZE)
            continue;
        probes[i].id = id_encode(room, keys[i]);
        probes[i].hash = id_hash(probes[i].id);
        room += probes[i].id.size;
        find_bucket(image, &probes[i]);
    }
}

void segment_image_find(const struct image *base, const struct text *keys, size_t count,
                        row_id *rows, struct buffer *scratch)
{
    const struct segment_image *image = (const struct segment_image *)base;
    struct id_probe probes[IMAGE_WINDOW];
    start_probes(image, keys, count, probes, scratch);
    for (const struct id_probe *probe = probes; probe < probes + count; probe++)
        if (probe->stripe)
            __builtin_prefetch((const uint32_t *)(image->bytes + probe->stripe->offsets_at) +
                               *probe->bucket);
    for (const struct id_probe *probe = probes; probe < probes + count; probe++) {
        if (!probe->stripe)
            continue;
        const char *row = image->bytes + segment_image_row(image, probe->stripe, *probe->bucket);
        __builtin_prefetch(row);
        __builtin_prefetch(row + 64);
    }
    for (size_t i = 0; i < count; i++)
        rows[i] = probes[i].stripe ? search_bucket(image, &probes[i]) : NO_ROW;
    for (size_t i = 0; image->alias_count && i < count; i++)
        if (rows[i] == NO_ROW && probes[i].id.size)
            rows[i] = find_alias(image, &probes[i], scratch);
}
