/*
 * Finds ids in a segment image. All the keys of a window take each step together, so that their
 * cache misses overlap.
 *
 * Most of the work is checking blocks. A row that has the id is the right one however it was found,
 * so a first search checks nothing but that row. A miss rests on every step, and is searched again.
 */
#include "proto/image/segments/segment_image.h"

#include "proto/image/rows/index.h"
#include "proto/image/segments/id.h"

/* A damaged offset could point at other bytes that happen to equal a shorter id. */
enum { SHORTEST_DISTINCT_ID = 8 };

struct id_probe {
    struct text id;              /* the key as a stored id; empty if it is too long to be one */
    const struct stripe *stripe; /* NULL once there is nothing left to search */
    uint32_t hash;
    uint32_t first; /* the bucket's rows */
    uint32_t end;
    struct segment_reader offsets;
};

static struct text id_at(const struct segment_image *image, row_id row)
{
    struct segment_reader reader = segment_image_reader(image);
    return segment_read_id(&reader, &row);
}

/* Fetches what the reader needs at this position: a cache line, or a block and its checksum. The
 * position has not been checked, but a prefetch cannot fault. */
static void prefetch(const struct segment_reader *reader, uint64_t at)
{
    const struct image_bytes *layer = reader->layer;
    const uint32_t *checksums = layer->checksums;
    at = at < layer->text.size ? at : 0;
    if (at < reader->to || !checksums) {
        __builtin_prefetch(layer->text.data + at);
        return;
    }
    __builtin_prefetch(&checksums[at / CHECKED_BLOCK]);
    for (size_t line = 0; line < CHECKED_BLOCK; line += CACHE_LINE)
        __builtin_prefetch(layer->text.data + at - at % CHECKED_BLOCK + line);
}

static bool starts_after(const struct segment_image *image, const struct stripe *stripe,
                         const struct id_probe *probe)
{
    if (stripe->first_hash != probe->hash)
        return stripe->first_hash > probe->hash;
    return text_compare(id_at(image, stripe->rows_at), probe->id) > 0;
}

static void find_stripe(const struct segment_image *image, struct id_probe *probe)
{
    size_t low = 0;
    for (size_t high = image->header->stripe_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (starts_after(image, &image->stripes[middle], probe))
            high = middle;
        else
            low = middle + 1;
    }
    if (low > 0 && probe->hash <= image->stripes[low - 1].last_hash)
        probe->stripe = &image->stripes[low - 1];
}

static uint64_t bucket_position(const struct id_probe *probe)
{
    return probe->stripe->buckets_at + stripe_bucket(probe->stripe, probe->hash) * sizeof(uint32_t);
}

static void read_bucket(struct segment_reader reader, struct id_probe *probe)
{
    probe->offsets = reader;
    probe->first = segment_read_32(&reader, bucket_position(probe), 0);
    probe->end = segment_read_32(&reader, bucket_position(probe), 1);
    if (probe->first < probe->end)
        prefetch(&probe->offsets, probe->stripe->offsets_at + probe->first * sizeof(uint32_t));
}

static row_id search_bucket(struct segment_reader rows, struct id_probe *probe)
{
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

static void search_stripes(struct segment_reader reader, struct id_probe *probes, size_t count,
                           row_id *rows)
{
    for (struct id_probe *probe = probes; probe < probes + count; probe++)
        if (probe->stripe)
            prefetch(&reader, bucket_position(probe));
    for (struct id_probe *probe = probes; probe < probes + count; probe++)
        if (probe->stripe)
            read_bucket(reader, probe);
    for (struct id_probe *probe = probes; probe < probes + count; probe++) {
        if (!probe->stripe || probe->first >= probe->end)
            continue;
        row_id row = segment_read_position(&probe->offsets, probe->stripe, probe->first);
        prefetch(&reader, row);
        if (row < reader.to)
            prefetch(&reader, row + CACHE_LINE);
    }
    for (size_t i = 0; i < count; i++)
        if (probes[i].stripe)
            rows[i] = search_bucket(reader, &probes[i]);
}

static void check_rows(const struct segment_image *image, row_id *rows, size_t count)
{
    enum { AHEAD = 2 };
    const struct segment_reader fresh = segment_image_reader(image);
    for (size_t i = 0; i < count; i++) {
        struct segment_reader reader = fresh;
        if (i + AHEAD < count && rows[i + AHEAD] != NO_ROW)
            prefetch(&reader, rows[i + AHEAD]);
        if (rows[i] != NO_ROW)
            segment_check_row(&reader, rows[i], image->rank_size);
        if (reader.layer->damaged)
            rows[i] = NO_ROW;
    }
}

/* Of several rows with the value, the first in the image wins. */
static row_id find_alias(const struct segment_image *image, const struct id_probe *probe,
                         struct buffer *scratch)
{
    struct segment_reader reader = segment_image_reader(image);
    size_t low = 0;
    for (size_t high = image->alias_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (segment_image_alias(image, &reader, middle).hash < probe->hash)
            low = middle + 1;
        else
            high = middle;
    }
    row_id found = NO_ROW;
    struct buffer value = {0};
    for (; low < image->alias_count; low++) {
        struct id_alias alias = segment_image_alias(image, &reader, low);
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
        find_stripe(image, &probes[i]);
    }
}

void segment_image_find(const struct image *base, const struct text *keys, size_t count,
                        row_id *rows, struct buffer *scratch)
{
    const struct segment_image *image = (const struct segment_image *)base;
    struct id_probe probes[IMAGE_WINDOW];
    start_probes(image, keys, count, probes, scratch);
    memset(rows, 0, count * sizeof *rows);
    search_stripes(segment_reader_unchecked(base->layers[0]), probes, count, rows);
    for (size_t i = 0; i < count; i++)
        if (rows[i] != NO_ROW && probes[i].id.size >= SHORTEST_DISTINCT_ID)
            probes[i].stripe = NULL;
    if (image_bytes_need_check(base->layers[0]))
        search_stripes(segment_image_reader(image), probes, count, rows);
    for (size_t i = 0; image->alias_count && i < count; i++)
        if (rows[i] == NO_ROW && probes[i].id.size)
            rows[i] = find_alias(image, &probes[i], scratch);
    check_rows(image, rows, count);
}
