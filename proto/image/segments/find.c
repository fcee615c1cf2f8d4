/* A window of keys goes through each step together, so that their cache misses overlap. */
#include "proto/image/segments/find.h"

#include "proto/image/segments/id.h"

struct probe {
    struct text id; /* empty: no id can be this key */
    uint32_t hash;
    const struct stripe *stripe; /* NULL: a miss */
    const uint32_t *bucket;
};

static bool starts_after(const struct segment_image *table, const struct stripe *stripe,
                         const struct probe *probe)
{
    if (stripe->first_hash != probe->hash)
        return stripe->first_hash > probe->hash;
    return text_compare(segment_image_id(table, stripe->rows_at), probe->id) > 0;
}

static void find_bucket(const struct segment_image *table, struct probe *probe)
{
    size_t low = 0;
    for (size_t high = table->header->stripe_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (starts_after(table, &table->stripes[middle], probe))
            high = middle;
        else
            low = middle + 1;
    }
    if (low == 0 || probe->hash > table->stripes[low - 1].last_hash)
        return;
    probe->stripe = &table->stripes[low - 1];
    probe->bucket = (const uint32_t *)(table->image + probe->stripe->buckets_at) +
                    stripe_bucket(probe->stripe, probe->hash);
    __builtin_prefetch(probe->bucket);
}

static row_id search_bucket(const struct segment_image *table, const struct probe *probe)
{
    for (uint32_t low = probe->bucket[0], high = probe->bucket[1]; low < high;) {
        uint32_t middle = low + (high - low - 1) / 2;
        row_id row = segment_image_row(table, probe->stripe, middle);
        struct text id = segment_image_id(table, row);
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
static row_id find_alias(const struct segment_image *table, const struct probe *probe,
                         struct buffer *scratch)
{
    size_t low = 0;
    for (size_t high = table->alias_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (table->aliases[middle].hash < probe->hash)
            low = middle + 1;
        else
            high = middle;
    }
    row_id found = NO_ROW;
    struct buffer value = {0};
    for (; low < table->alias_count && table->aliases[low].hash == probe->hash; low++) {
        row_id row = table->aliases[low].row;
        if ((found == NO_ROW || row < found) &&
            text_equal(probe->id, id_of_value(segment_image_id(table, row), &value)))
            found = row;
    }
    scratch->failed |= value.failed;
    buffer_free(&value);
    return found;
}

static void start_probes(const struct segment_image *table, const struct text *keys, size_t count,
                         struct probe *probes, struct buffer *scratch)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += keys[i].size <= MAX_NAME_SIZE ? keys[i].size + 1 : 0;
    char *room = buffer_reserve(scratch, size);
    for (size_t i = 0; i < count; i++) {
        probes[i] = (struct probe){0};
        if (!room || keys[i].size > MAX_NAME_SIZE)
            continue;
        probes[i].id = id_encode(room, keys[i]);
        probes[i].hash = id_hash(probes[i].id);
        room += probes[i].id.size;
        find_bucket(table, &probes[i]);
    }
}

void segment_image_find(const struct image *table, const struct text *keys, size_t count,
                        row_id *rows, struct buffer *scratch)
{
    const struct segment_image *self = (const struct segment_image *)table;
    struct probe probes[IMAGE_WINDOW];
    start_probes(self, keys, count, probes, scratch);
    for (const struct probe *probe = probes; probe < probes + count; probe++)
        if (probe->stripe)
            __builtin_prefetch((const uint32_t *)(self->image + probe->stripe->offsets_at) +
                               *probe->bucket);
    for (const struct probe *probe = probes; probe < probes + count; probe++) {
        if (!probe->stripe)
            continue;
        const char *row = self->image + segment_image_row(self, probe->stripe, *probe->bucket);
        __builtin_prefetch(row);
        __builtin_prefetch(row + 64);
    }
    for (size_t i = 0; i < count; i++)
        rows[i] = probes[i].stripe ? search_bucket(self, &probes[i]) : NO_ROW;
    for (size_t i = 0; self->alias_count && i < count; i++)
        if (rows[i] == NO_ROW && probes[i].id.size)
            rows[i] = find_alias(self, &probes[i], scratch);
}
