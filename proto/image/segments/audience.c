#include "proto/image/segments/audience.h"

#include <stdlib.h>

#include "proto/image/segments/asked_names.h"
#include "proto/image/segments/id.h"

enum {
    BITMAPS_PER_STEP = 2048,
    BLOCKS_PER_SEARCH = 8, /* about how many a search of a long bitmap list checks */
    MEMBER_BYTES_PER_STEP = 256 << 10,
};

struct audience {
    const struct segment_image *image;
    struct asked_names names[AUDIENCE_RULES];
    struct buffer rules[AUDIENCE_RULES]; /* uint32_t: the ranks of each rule's segments */
    uint64_t stripes_done;
    uint64_t count;
    size_t next_word; /* the first in `chosen` whose members are not listed yet */
    size_t word_count;
    uint64_t chosen[BITMAP_WORDS]; /* the members in the last stripe done */
    uint64_t other[BITMAP_WORDS];  /* the result of unite */
};

struct audience *audience_create(const struct segment_image *image, struct error *err)
{
    struct audience *audience = calloc(1, sizeof *audience);
    if (!audience) {
        error_format(err, ERROR_OVERLOADED, "out of memory");
        return NULL;
    }
    audience->image = image;
    return audience;
}

void audience_free(struct audience *audience)
{
    if (!audience)
        return;
    for (size_t rule = 0; rule < AUDIENCE_RULES; rule++) {
        buffer_free(&audience->names[rule].bytes);
        buffer_free(&audience->rules[rule]);
    }
    free(audience);
}

void audience_add(struct audience *audience, enum audience_rule rule, struct text segment)
{
    asked_names_add(&audience->names[rule], segment);
}

bool audience_start(struct audience *audience, struct error *err)
{
    for (size_t rule = 0; rule < AUDIENCE_RULES; rule++) {
        if (!asked_names_ranks(&audience->names[rule], audience->image, &audience->rules[rule],
                               err))
            return false;
        buffer_free(&audience->names[rule].bytes);
    }
    return true;
}

struct rank_list {
    uint32_t *each;
    size_t count;
};

static struct rank_list ranks_of(const struct audience *audience, enum audience_rule rule)
{
    const struct buffer *list = &audience->rules[rule];
    return (struct rank_list){(uint32_t *)list->data, list->size / sizeof(uint32_t)};
}

/* Searches from `*from` on, and moves that past the lesser segments. Steps that double from the
 * expected distance keep the searches for a whole list of ranks linear. */
static bool find_bitmap(struct segment_reader *list, const struct stripe *stripe, uint32_t rank,
                        uint64_t *from, uint64_t step, struct stripe_bitmap *bitmap)
{
    uint64_t high = stripe->bitmap_count;
    for (; *from + step < high && segment_read_bitmap(list, stripe, *from + step).segment <= rank;
         step *= 2)
        *from += step;
    for (high = *from + step < high ? *from + step : high; *from < high;) {
        uint64_t middle = *from + (high - *from) / 2;
        *bitmap = segment_read_bitmap(list, stripe, middle);
        if (bitmap->segment > rank)
            high = middle;
        else
            *from = middle + 1;
        if (bitmap->segment == rank)
            return true;
    }
    return false;
}

/* Leaves in `other` the stripe's rows that are in any of the segments. It goes through the
 * shorter of the two lists and searches the longer. */
static bool unite(struct audience *audience, const struct stripe *stripe, struct rank_list ranks,
                  struct error *err)
{
    struct segment_reader list = segment_image_reader(audience->image);
    struct segment_reader contents = list;
    bool few_ranks = ranks.count <= stripe->bitmap_count;
    /* Many searches would check the same blocks of the list again and again. */
    uint64_t list_size = stripe->bitmap_count * sizeof(struct stripe_bitmap);
    if (ranks.count * BLOCKS_PER_SEARCH >= list_size / CHECKED_BLOCK)
        segment_read(&list, stripe->bitmaps_at, list_size);
    uint64_t from = 0;
    uint64_t distance = stripe->bitmap_count / ranks.count;
    memset(audience->other, 0, audience->word_count * sizeof(uint64_t));
    for (size_t i = 0; i < (few_ranks ? ranks.count : stripe->bitmap_count); i++) {
        struct stripe_bitmap bitmap;
        if (!few_ranks)
            bitmap = segment_read_bitmap(&list, stripe, i);
        if (few_ranks ? !find_bitmap(&list, stripe, ranks.each[i], &from, distance, &bitmap)
                      : !bsearch(&bitmap.segment, ranks.each, ranks.count, sizeof *ranks.each,
                                 segment_rank_compare))
            continue;
        const char *bytes =
            segment_read(&contents, stripe->rows_at + bitmap.offset, bitmap.shape.size);
        if (bytes && !bitmap_add_to(audience->other, bytes, bitmap.shape))
            return error_set(err, ERROR_DISK, "a bitmap of this version is damaged");
    }
    return true;
}

/* Keeps the chosen rows that are in any of the segments or, with `exclude`, in none. */
static bool narrow(struct audience *audience, const struct stripe *stripe, struct rank_list ranks,
                   bool exclude, struct error *err)
{
    if (ranks.count == 0 || audience->word_count == 0)
        return true;
    if (!unite(audience, stripe, ranks, err))
        return false;
    uint64_t flip = exclude ? UINT64_MAX : 0;
    for (size_t i = 0; i < audience->word_count; i++)
        audience->chosen[i] &= audience->other[i] ^ flip;
    while (audience->word_count > 0 && !audience->chosen[audience->word_count - 1])
        audience->word_count--;
    return true;
}

static bool choose_in_stripe(struct audience *audience, const struct stripe *stripe,
                             struct error *err)
{
    audience->next_word = 0;
    audience->word_count = (stripe->row_count + 63) / 64;
    memset(audience->chosen, 0xff, audience->word_count * sizeof(uint64_t));
    audience->chosen[audience->word_count - 1] >>= audience->word_count * 64 - stripe->row_count;

    struct rank_list all = ranks_of(audience, AUDIENCE_ALL);
    for (size_t i = 0; i < all.count && audience->word_count > 0; i++)
        if (!narrow(audience, stripe, (struct rank_list){&all.each[i], 1}, false, err))
            return false;
    if (!narrow(audience, stripe, ranks_of(audience, AUDIENCE_ANY), false, err) ||
        !narrow(audience, stripe, ranks_of(audience, AUDIENCE_NONE), true, err))
        return false;
    for (size_t i = 0; i < audience->word_count; i++)
        audience->count += (unsigned)__builtin_popcountll(audience->chosen[i]);
    return true;
}

/* Appends the ids of the chosen rows. False if `members` had enough for one step before the end. */
static bool list_members(struct audience *audience, struct buffer *members)
{
    const struct segment_image *image = audience->image;
    struct segment_reader offsets = segment_image_reader(image);
    struct segment_reader rows = offsets;
    for (; audience->next_word < audience->word_count; audience->next_word++) {
        const struct stripe *stripe = &image->stripes[audience->stripes_done - 1];
        for (uint64_t *word = &audience->chosen[audience->next_word]; *word; *word &= *word - 1) {
            if (members->size >= MEMBER_BYTES_PER_STEP || members->failed)
                return false;
            uint32_t row = (uint32_t)audience->next_word * 64 + (uint32_t)__builtin_ctzll(*word);
            row_id position = segment_read_position(&offsets, stripe, row);
            id_append_text(members, segment_read_id(&rows, &position));
            buffer_append_byte(members, '\n');
        }
    }
    return true;
}

bool audience_step(struct audience *audience, struct buffer *members, struct error *err)
{
    size_t bitmaps_per_stripe = 1;
    for (enum audience_rule rule = 0; rule < AUDIENCE_RULES; rule++)
        bitmaps_per_stripe += ranks_of(audience, rule).count;
    for (size_t bitmaps = 0;; bitmaps += bitmaps_per_stripe) {
        if (!members)
            audience->next_word = audience->word_count;
        else if (!list_members(audience, members))
            return true;
        if (audience_is_done(audience) || bitmaps >= BITMAPS_PER_STEP)
            return true;
        if (!choose_in_stripe(audience, &audience->image->stripes[audience->stripes_done++], err))
            return false;
    }
}

bool audience_is_done(const struct audience *audience)
{
    return audience->stripes_done == audience->image->header->stripe_count &&
           audience->next_word == audience->word_count;
}

uint64_t audience_count(const struct audience *audience)
{
    return audience->count;
}
