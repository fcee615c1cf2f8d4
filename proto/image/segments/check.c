/*
 * The full check of a segment image. Reads are safe on any bytes (read.h), so this looks for what
 * would make an answer wrong or malformed. It goes through the image once, from front to back.
 */
#include "proto/image/segments/segment_image.h"

#include "proto/image/segments/id.h"
#include "proto/json_scan.h"

struct segment_check {
    const struct segment_image *image;
    struct segment_reader reader;
    struct text last_id; /* empty before the first row */
    uint32_t last_hash;
    uint64_t at; /* the end of what has been checked */
};

static bool check_ranks(struct segment_check *check, const struct segment_row *row)
{
    unsigned size = check->image->rank_size;
    check->at = row->ranks_at;
    if (!size)
        return true;
    const char *ranks = segment_read_ranks(&check->reader, row, size);
    uint64_t least = 0;
    for (uint64_t i = 0; ranks && i < row->unique_segments; i++) {
        uint32_t rank = segment_rank(ranks, i, size);
        if (rank < least)
            return false;
        least = rank + 1;
    }
    check->at += row->unique_segments * size;
    return ranks && least <= check->image->header->segment_count;
}

static bool check_order(struct segment_check *check, struct text id)
{
    uint32_t hash = id_hash(id);
    bool follows =
        hash != check->last_hash ? hash > check->last_hash : text_compare(id, check->last_id) > 0;
    check->last_id = id;
    check->last_hash = hash;
    return follows;
}

static bool check_rows(struct segment_check *check, const struct stripe *stripe)
{
    struct segment_reader offsets = check->reader;
    struct segment_reader buckets = check->reader;
    uint64_t bucket = 0;
    check->at = stripe->rows_at;
    for (uint32_t number = 0; number < stripe->row_count; number++) {
        if (segment_read_position(&offsets, stripe, number) != check->at)
            return false;
        struct segment_row row = segment_read_row(&check->reader, check->at);
        if (!id_is_well_formed(row.id) || !check_order(check, row.id) ||
            !check_ranks(check, &row) || (number == 0 && check->last_hash != stripe->first_hash))
            return false;
        uint32_t own = stripe_bucket(stripe, check->last_hash);
        for (; bucket <= own; bucket++)
            if (own >= stripe->row_count ||
                segment_read_32(&buckets, stripe->buckets_at, bucket) != number)
                return false;
    }
    return check->last_hash == stripe->last_hash &&
           segment_read_32(&buckets, stripe->buckets_at, bucket) == stripe->row_count;
}

static bool check_bitmaps(struct segment_check *check, const struct stripe *stripe)
{
    struct segment_reader list = check->reader;
    uint64_t words[BITMAP_WORDS] = {0};
    uint64_t least = 0;
    for (uint32_t i = 0; i < stripe->bitmap_count; i++) {
        struct stripe_bitmap bitmap = segment_read_bitmap(&list, stripe, i);
        uint64_t at = stripe->rows_at + bitmap.offset;
        const char *bytes = segment_read(&check->reader, at, bitmap.shape.size);
        if (!bytes || at < check->at || at % BITMAP_ALIGNMENT || bitmap.segment < least ||
            !bitmap_add_to(words, bytes, bitmap.shape))
            return false;
        least = (uint64_t)bitmap.segment + 1;
        check->at = at + bitmap.shape.size;
    }
    return least <= check->image->header->segment_count;
}

static bool check_stripes(struct segment_check *check)
{
    const struct segment_image *image = check->image;
    uint64_t rows = 0;
    for (uint64_t i = 0; i < image->header->stripe_count; i++) {
        const struct stripe *stripe = &image->stripes[i];
        if (stripe->rows_at < check->at || !check_rows(check, stripe) ||
            !check_bitmaps(check, stripe))
            return false;
        rows += stripe->row_count;
    }
    return rows == image->header->rows;
}

/* Positions ascend through the stripes, and through the rows of each. */
static bool is_row(const struct segment_image *image, row_id row)
{
    uint64_t low = 0;
    for (uint64_t high = image->header->stripe_count; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        if (image->stripes[middle].rows_at > row)
            high = middle;
        else
            low = middle + 1;
    }
    struct segment_reader offsets = segment_image_reader(image);
    for (uint32_t first = 0, end = low ? image->stripes[low - 1].row_count : 0; first < end;) {
        uint32_t middle = first + (end - first) / 2;
        row_id found = segment_read_position(&offsets, &image->stripes[low - 1], middle);
        if (found == row)
            return true;
        if (found > row)
            end = middle;
        else
            first = middle + 1;
    }
    return false;
}

static bool check_aliases(struct segment_check *check)
{
    const struct segment_image *image = check->image;
    struct id_alias alias = {0};
    for (uint64_t i = 0; i < image->alias_count; i++) {
        uint32_t last_hash = alias.hash;
        alias = segment_image_alias(image, &check->reader, i);
        if (alias.hash < last_hash || !is_row(image, alias.row))
            return false;
    }
    return true;
}

static bool check_names(const struct segment_image *image)
{
    struct text last = TEXT("");
    for (uint64_t rank = 0; rank < image->header->segment_count; rank++) {
        struct text name = segment_image_name(image, rank);
        if (name.size > MAX_NAME_SIZE || (rank > 0 && text_compare(name, last) <= 0) ||
            segment_image_size(image, rank) > image->header->rows)
            return false;
        last = name;
    }
    return true;
}

/* The scanner is lenient, so the report must also be as its strict writer would give it. */
static bool check_report(const struct segment_image *image, struct buffer *strict)
{
    struct text report = segment_image_report(image);
    struct scanner scanner = scanner_over(report);
    struct scanned value;
    if (scan_value(&scanner, &value) != SCAN_OK)
        return false;
    scanned_append_json(strict, &value);
    return text_equal(buffer_text(strict), report);
}

bool segment_image_check(const struct segment_image *image, struct error *err)
{
    struct segment_check check = {.image = image,
                                  .reader = segment_image_reader(image),
                                  .last_id = TEXT(""),
                                  .at = sizeof *image->header};
    struct buffer report = {0};
    const char *part = !check_stripes(&check)          ? "rows or bitmaps"
                       : !check_aliases(&check)        ? "aliases"
                       : !check_names(image)           ? "segment names"
                       : !check_report(image, &report) ? "report"
                       : check.reader.layer->damaged   ? "positions"
                                                       : NULL;
    bool lacked_memory = report.failed;
    buffer_free(&report);
    if (lacked_memory)
        return error_no_memory(err);
    return !part ||
           error_set(err, ERROR_BAD_DATA, "the segment table's image has malformed %s", part);
}
