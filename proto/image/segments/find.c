/* Finds ids in a segment image. All the keys of a window take each step together, so that their
 * cache misses overlap. */
#include "proto/image/segments/segment_image.h"

#include "proto/image/segments/id.h"

struct id_probe {
    struct text id;              /* the key as a stored id; empty if it is too long to be one */
    const struct stripe *stripe; /* NULL: a miss */
    uint32_t hash;
    uint32_t bucket;
    uint32_t first; /* the bucket's rows */
    uint32_t end;
    struct segment_reader offsets;
};

static struct text id_at(const struct segment_image *image, row_id row)
{
    struct segment_reader reader = segment_image_reader(image);
    return segment_read_id(&reader, &row);
}

/* The position has not been checked, but a prefetch cannot fault. */
static void prefetch(const struct segment_image *image, uint64_t at)
{
    struct text bytes = image->base.layers[0]->text;
    __builtin_prefetch(bytes.data + (at < bytes.size ? at : 0));
}

static bool starts_after(const struct segment_image *image, const struct stripe *stripe,
                         const struct id_probe *probe)
{
    if (stripe->first_hash != probe->hash)
        return stripe->first_hash > probe->hash;
    return text_compare(id_at(image, stripe->rows_at), probe->id) > 0;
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
    probe->bucket = stripe_bucket(probe->stripe, probe->hash);
    prefetch(image, probe->stripe->buckets_at + probe->bucket * sizeof(uint32_t));
}

static void read_bucket(const struct segment_image *image, struct id_probe *probe)
{
    struct segment_reader reader = segment_image_reader(image);
    probe->first = segment_read_32(&reader, probe->stripe->buckets_at, probe->bucket);
    probe->end = segment_read_32(&reader, probe->stripe->buckets_at, probe->bucket + 1ULL);
    probe->offsets = reader;
    prefetch(image, probe->stripe->offsets_at + probe->first * sizeof(uint32_t));
}

static row_id search_bucket(const struct segment_image *image, struct id_probe *probe)
{
    struct segment_reader rows = segment_image_reader(image);
    for (uint32_t low = probe->first, high = probe->end; low < high;) {
        uint32_t middle = low + (high - low - 1) / 2;
        row_id row = segment_read_position(&probe->offsets, probe->stripe, middle);
        struct text id = segment_read_id(&rows, &(uint64_t){row});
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

static struct id_alias read_alias(const struct segment_image *image, struct segment_reader *reader,
                                  uint64_t index)
{
    struct id_alias alias;
    segment_read_into(reader, image->aliases_at + index * sizeof alias, &alias, sizeof alias);
    return alias;
}

/* Of several rows with the value, the first in the image wins. */
static row_id find_alias(const struct segment_image *image, const struct id_probe *probe,
                         struct buffer *scratch)
{
    struct segment_reader reader = segment_image_reader(image);
    size_t low = 0;
    for (size_t high = image->alias_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (read_alias(image, &reader, middle).hash < probe->hash)
            low = middle + 1;
        else
            high = middle;
    }
    row_id found = NO_ROW;
    struct buffer value = {0};
    for (; low < image->alias_count; low++) {
        struct id_alias alias = read_alias(image, &reader, low);
        if (alias.hash != probe->hash)
            break;
        if ((found == NO_ROW || alias.row < found) &&
            text_equal(probe->id, id_of_value(id_at(image, alias.row), &value)))
            found = alias.row;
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
    for (struct id_probe *probe = probes; probe < probes + count; probe++)
        if (probe->stripe)
            read_bucket(image, probe);
    for (struct id_probe *probe = probes; probe < probes + count; probe++) {
        if (!probe->stripe || probe->first >= probe->end)
            continue;
        row_id row = segment_read_position(&probe->offsets, probe->stripe, probe->first);
        prefetch(image, row);
        prefetch(image, row + 64);
    }
    for (size_t i = 0; i < count; i++)
        rows[i] = probes[i].stripe ? search_bucket(image, &probes[i]) : NO_ROW;
    for (size_t i = 0; image->alias_count && i < count; i++)
        if (rows[i] == NO_ROW && probes[i].id.size)
            rows[i] = find_alias(image, &probes[i], scratch);
}
