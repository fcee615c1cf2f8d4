#include "daemon/build/segments/write/stripe_index.h"

#include <stdlib.h>

#include "daemon/build/segments/write/bitmap_writer.h"
#include "daemon/runtime/lock.h"

enum {
    /* These limits keep all offsets within a stripe, its bitmaps' too, below 2^32. */
    MAX_PAIRS = 4 << 20,
    MAX_ROW_BYTES = 1 << 30,
};

struct indexed_row {
    uint32_t hash;
    uint32_t offset;
    uint32_t pairs_end;
};

bool stripe_index_init(struct stripe_index *index, uint32_t segment_count, uint64_t memory,
                       struct error *err)
{
    index->memory = memory;
    index->segment_count = segment_count;
    return region_reserve(&index->counts, (segment_count + 1) * sizeof(uint32_t), err);
}

void stripe_index_free(struct stripe_index *index)
{
    region_free(&index->rows);
    region_free(&index->pairs);
    region_free(&index->members);
    region_free(&index->counts);
    region_free(&index->bitmaps);
}

bool stripe_index_add(struct stripe_index *index, uint64_t position, uint32_t hash,
                      const uint32_t *segments, size_t count, struct error *err)
{
    if (!region_reserve(&index->rows, (index->row_count + 1) * sizeof(struct indexed_row), err) ||
        !region_reserve(&index->pairs, (index->pair_count + count + 1) * sizeof *segments, err))
        return false;
    if (index->row_count == 0)
        index->rows_at = position;
    memcpy((uint32_t *)index->pairs.data + index->pair_count, segments, count * sizeof *segments);
    index->pair_count += count;
    struct indexed_row *row = (struct indexed_row *)index->rows.data + index->row_count++;
    INVARIANT(index->row_count == 1 || row[-1].hash <= hash);
    *row = (struct indexed_row){hash, (uint32_t)(position - index->rows_at),
                                (uint32_t)index->pair_count};
    return true;
}

bool stripe_index_is_full(const struct stripe_index *index, uint64_t position)
{
    uint64_t memory =
        index->row_count * sizeof(struct indexed_row) + index->pair_count * 2 * sizeof(uint32_t);
    return index->row_count == BITMAP_ROWS || index->pair_count >= MAX_PAIRS ||
           memory >= index->memory || position - index->rows_at >= MAX_ROW_BYTES;
}

static void put_32(struct output *out, uint32_t value)
{
    memcpy(output_room(out, sizeof value), &value, sizeof value);
    out->size += sizeof value;
}

/* There are one or two rows to a bucket. */
static void write_buckets(const struct stripe_index *index, struct output *out,
                          struct stripe *stripe)
{
    const struct indexed_row *rows = (const struct indexed_row *)index->rows.data;
    stripe->first_hash = rows[0].hash;
    stripe->last_hash = rows[index->row_count - 1].hash;
    while (stripe_bucket(stripe, stripe->last_hash) >= index->row_count)
        stripe->bucket_shift++;

    stripe->offsets_at = output_align(out, sizeof(uint32_t));
    for (uint32_t row = 0; row < index->row_count; row++)
        put_32(out, rows[row].offset);
    stripe->buckets_at = output_position(out);
    for (uint32_t row = 0, bucket = 0; row < index->row_count; row++)
        for (uint32_t own = stripe_bucket(stripe, rows[row].hash); bucket <= own; bucket++)
            put_32(out, row);
    put_32(out, index->row_count);
}

/* Counts each segment's rows, and lists those that have any. The later steps go by that list, so
 * that a small stripe stays cheap in a table with millions of segments. */
static uint32_t list_segments(const struct stripe_index *index)
{
    const uint32_t *pairs = (const uint32_t *)index->pairs.data;
    uint32_t *counts = (uint32_t *)index->counts.data;
    struct stripe_bitmap *bitmaps = (struct stripe_bitmap *)index->bitmaps.data;
    uint32_t count = 0;
    for (size_t i = 0; i < index->pair_count; i++)
        if (counts[pairs[i]]++ == 0)
            bitmaps[count++].segment = pairs[i];
    qsort(bitmaps, count, sizeof *bitmaps, segment_rank_compare);
    return count;
}

/* A counting sort from pairs by row to pairs by segment. Each count becomes its segment's end. */
static void transpose(const struct stripe_index *index, uint32_t bitmap_count)
{
    const struct stripe_bitmap *bitmaps = (const struct stripe_bitmap *)index->bitmaps.data;
    uint32_t *counts = (uint32_t *)index->counts.data;
    for (uint32_t i = 0, total = 0; i < bitmap_count; i++) {
        uint32_t *own = &counts[bitmaps[i].segment];
        total += *own;
        *own = total - *own;
    }
    const struct indexed_row *rows = (const struct indexed_row *)index->rows.data;
    const uint32_t *pairs = (const uint32_t *)index->pairs.data;
    uint32_t *members = (uint32_t *)index->members.data;
    for (uint32_t row = 0, pair = 0; row < index->row_count; row++)
        for (uint32_t end = rows[row].pairs_end; pair < end; pair++) {
            uint32_t *member = &members[counts[pairs[pair]]++];
            __builtin_prefetch(member + 16, 1);
            *member = row;
        }
}

static void write_bitmaps(const struct stripe_index *index, struct output *out,
                          struct stripe *stripe, struct image_segment *segments)
{
    struct stripe_bitmap *bitmaps = (struct stripe_bitmap *)index->bitmaps.data;
    const uint32_t *members = (const uint32_t *)index->members.data;
    uint32_t *counts = (uint32_t *)index->counts.data;
    for (uint32_t i = 0, start = 0; i < stripe->bitmap_count; i++) {
        uint32_t segment = bitmaps[i].segment;
        uint32_t count = counts[segment] - start;
        bitmaps[i].offset = (uint32_t)(output_align(out, BITMAP_ALIGNMENT) - index->rows_at);
        bitmaps[i].shape = bitmap_write(out, members + start, count);
        segments[segment].ids += count;
        counts[segment] = 0;
        start += count;
    }
    stripe->bitmaps_at = output_align(out, sizeof(uint32_t));
    output_append(out, bitmaps, stripe->bitmap_count * sizeof *bitmaps);
}

bool stripe_index_write(struct stripe_index *index, struct output *out, struct stripe *stripe,
                        struct image_segment *segments, struct error *err)
{
    INVARIANT(index->row_count > 0 && index->row_count <= BITMAP_ROWS);
    size_t most_bitmaps =
        index->pair_count < index->segment_count ? index->pair_count : index->segment_count;
    if (!region_reserve(&index->members, (index->pair_count + 1) * sizeof(uint32_t), err) ||
        !region_reserve(&index->bitmaps, (most_bitmaps + 1) * sizeof(struct stripe_bitmap), err))
        return false;
    *stripe = (struct stripe){.rows_at = index->rows_at, .row_count = index->row_count};
    write_buckets(index, out, stripe);
    stripe->bitmap_count = list_segments(index);
    transpose(index, stripe->bitmap_count);
    write_bitmaps(index, out, stripe, segments);
    index->row_count = 0;
    index->pair_count = 0;
    return output_check(out, err);
}
