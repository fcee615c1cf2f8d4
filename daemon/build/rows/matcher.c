#include "daemon/build/rows/matcher.h"

/* Large rows do not wait for a whole window. */
enum { MOST_WAITING_BYTES = 256 << 10 };

void matcher_start(struct matcher *matcher, const struct image *image, bool collected)
{
    matcher->image = image;
    matcher->cursor = (struct row_cursor){0};
    matcher->expected = NO_ROW;
    matcher->probes = 1;
    records_free(&matcher->waiting);
    records_init(&matcher->waiting, collected, 0, NULL);
    matcher->waiting.dictionary.is_off = true;
}

static bool pass_on(struct matcher *matcher, struct record_match *match, struct error *err)
{
    return matcher->unpacked.failed ? error_no_memory(err) : matcher->take(matcher, match, err);
}

static bool is_expected(struct matcher *matcher, struct record_match *match)
{
    if (!matcher->expected)
        matcher->expected = rows_next(matcher->image, &matcher->cursor, &matcher->unpacked);
    if (!matcher->expected)
        return false;
    match->earlier = rows_unpack(matcher->image, matcher->expected, &matcher->unpacked);
    if (!bytes_equal(match->earlier.key.text, match->record.key.text))
        return false;
    match->row = matcher->expected;
    matcher->expected = NO_ROW;
    return true;
}

static bool probe(struct matcher *matcher, const struct record *records, const uint64_t *lines,
                  size_t count, struct error *err)
{
    struct text keys[IMAGE_WINDOW];
    row_id rows[IMAGE_WINDOW];
    for (size_t i = 0; i < count; i++)
        keys[i] = records[i].key.text;
    rows_find_keys(matcher->image, keys, count, rows);
    for (size_t i = 0; i < count; i++) {
        struct record_match match = {records[i], lines[i], .row = rows[i]};
        if (match.row) {
            match.earlier = rows_unpack(matcher->image, match.row, &matcher->unpacked);
            /* An upper layer does not tell where its rows stand among the base's. */
            if (row_layer_number(match.row) == 0) {
                matcher->cursor = rows_cursor_after(matcher->image, match.row);
                matcher->expected = NO_ROW;
            }
        }
        if (!pass_on(matcher, &match, err))
            return false;
    }
    return true;
}

bool matcher_flush(struct matcher *matcher, struct error *err)
{
    struct record_list *waiting = &matcher->waiting;
    struct record records[IMAGE_WINDOW];
    size_t count = waiting->count;
    for (size_t i = 0; i < count; i++)
        records[i] = record_at(i ? records[i - 1].end : waiting->memory.data + FIRST_RECORD);
    waiting->count = 0;
    waiting->end = FIRST_RECORD;

    for (size_t done = 0; done < count;) {
        struct record_match match = {records[done], .input_line = matcher->input_lines[done]};
        if (is_expected(matcher, &match)) {
            matcher->probes = 1;
            if (!pass_on(matcher, &match, err))
                return false;
            done++;
            continue;
        }
        size_t probes = matcher->probes < count - done ? matcher->probes : count - done;
        if (!probe(matcher, records + done, matcher->input_lines + done, probes, err))
            return false;
        matcher->probes *= matcher->probes < IMAGE_WINDOW ? 2 : 1;
        done += probes;
    }
    return image_check_intact(matcher->image, err);
}

bool matcher_added(struct matcher *matcher, uint64_t input_line, struct error *err)
{
    const struct record_list *waiting = &matcher->waiting;
    matcher->input_lines[waiting->count - 1] = input_line;
    return (waiting->count < IMAGE_WINDOW && waiting->end < MOST_WAITING_BYTES) ||
           matcher_flush(matcher, err);
}

void matcher_free(struct matcher *matcher)
{
    records_free(&matcher->waiting);
    buffer_free(&matcher->unpacked);
}
