#include "daemon/reader/input.h"

#include <stdio.h>

#include "proto/vector.h"

enum { MOST_SEEN = 1 << 20 };

const char *find_line_break(const char *at, const char *end)
{
    for (; end - at >= VECTOR_SIZE; at += VECTOR_SIZE) {
        byte_vector bytes = vector_load(at);
        unsigned breaks = vector_mask((bytes == '\n') | (bytes == '\r'));
        if (breaks)
            return at + __builtin_ctz(breaks);
    }
    while (at < end && *at != '\n' && *at != '\r')
        at++;
    return at;
}

uint64_t count_line_breaks(struct text text)
{
    const char *end = text.data + text.size;
    uint64_t count = 0;
    for (const char *at = text.data; (at = find_line_break(at, end)) < end; at++)
        count += *at == '\r' || at == text.data || at[-1] != '\r';
    return count;
}

void input_advance(struct input *input, struct input_window *window, const char *at)
{
    input->line += count_line_breaks(text_between(window->at, at));
    window->at = at;
}

enum parse_step input_await_row(const struct input *input, const struct input_window *window,
                                const struct input_window *clamped, struct error *err)
{
    if (clamped->end == window->end)
        return STEP_WAIT;
    return step_if(input_refuse_length(input, input->line, err));
}

bool input_refuse_nul(const struct input *input, struct error *err)
{
    return input_refuse(input, input->line, err, ERROR_BAD_DATA,
                        "there are NUL bytes in place of text, so the file is unfinished or "
                        "damaged; write it again");
}

bool input_refuse_length(const struct input *input, uint64_t line, struct error *err)
{
    return input_refuse(
        input, line, err, ERROR_TOO_LARGE,
        "the row is longer than limits.row (%" PRIu64
        " bytes); look for a quote or bracket that is not closed, or raise the limit",
        input->limits->row);
}

bool input_refuse_width(const struct input *input, uint64_t line, struct error *err)
{
    return input_refuse(input, line, err, ERROR_TOO_LARGE,
                        "the row has more columns than limits.columns (%" PRIu64
                        "); remove some, or raise the limit",
                        input->limits->columns);
}

bool read_options_skip_bad_row(const struct read_options *options, uint64_t *bad_rows,
                               struct error *err)
{
    if (err->code != ERROR_BAD_ROW)
        return false;
    if ((*bad_rows)++ < options->max_bad_rows)
        return true;
    if (options->max_bad_rows == 0)
        return error_set(err, ERROR_BAD_ROW, "%s (`max_bad_rows` skips malformed rows)",
                         err->message);
    return error_set(err, ERROR_BAD_ROW,
                     "%s (more rows are malformed than the %" PRIu64 " of `max_bad_rows`)",
                     err->message, options->max_bad_rows);
}

bool input_emit_batch(struct input *input, const struct row_batch *batch, struct cell *row,
                      struct error *err)
{
    struct row_sink *sink = input->sink;
    enum batch_outcome outcome =
        sink->batch ? sink->batch(sink, batch, input->line, err) : BATCH_DECLINED;
    if (outcome != BATCH_DECLINED) {
        input->line += batch->count;
        return outcome == BATCH_TAKEN;
    }
    for (size_t i = 0; i < batch->count; i++, input->line++) {
        for (size_t column = 0; column < batch->width; column++)
            row[column] = batch->columns[column].cells[i];
        if (!input_emit(input, row, batch->width, err))
            return false;
    }
    return true;
}

bool input_scratch(struct input *input, size_t size, struct buffer *out, struct error *err)
{
    if (!region_reserve(&input->scratch, size + 1, err))
        return false;
    *out = (struct buffer){.data = input->scratch.data, .capacity = input->scratch.capacity};
    return true;
}

static bool cells_agree(const struct cell *a, const struct cell *b)
{
    return text_equal(a->text, b->text) &&
           (a->kind == b->kind || (a->kind <= CELL_TEXT && b->kind <= CELL_TEXT));
}

bool input_drop_repeats(struct input *input, struct cell *cells, size_t *count, uint32_t *conflict,
                        struct error *err)
{
    size_t kept = 0;
    *conflict = COLUMN_IGNORED;
    for (size_t i = 0; i < *count; i++) {
        uint32_t column = cells[i].column;
        if (!region_reserve(&input->places, ((size_t)column + 1) * sizeof(uint32_t), err))
            return false;
        /* An index left from an earlier row fails the test below, so `places` is never cleared. */
        uint32_t *place = (uint32_t *)input->places.data + column;
        if (*place >= kept || cells[*place].column != column) {
            *place = (uint32_t)kept;
            cells[kept++] = cells[i];
        } else if (!cells_agree(&cells[*place], &cells[i])) {
            *conflict = column;
        }
    }
    *count = kept;
    return true;
}

void input_note_column(struct input *input, struct text name)
{
    if (input->columns_seen.size + name.size > MOST_SEEN)
        return;
    buffer_append_text(&input->columns_seen, name);
    buffer_append_byte(&input->columns_seen, '\0');
}

const char *names_listed(const struct buffer *names, char out[NAME_LIST_SIZE])
{
    struct text rest = names->failed ? TEXT("") : buffer_text(names);
    char *at = out;
    snprintf(out, NAME_LIST_SIZE, "none");
    for (struct text name; rest.size && text_split(&rest, '\0', &name);) {
        char quoted[QUOTED_SIZE];
        if (!name.size)
            continue;
        size_t room = (size_t)(out + NAME_LIST_SIZE - at);
        if (strlen(error_quote(quoted, name)) + sizeof ", , ..." > room) {
            snprintf(at, room, ", ...");
            break;
        }
        at += snprintf(at, room, "%s%s", at == out ? "" : ", ", quoted);
    }
    return out;
}

bool input_refuse_keyless(struct input *input, uint64_t line, struct error *err)
{
    char columns[NAME_LIST_SIZE];
    if (input->columns_seen.failed)
        return error_no_memory(err);
    input->needs_key = true;
    return input_refuse(input, line, err, ERROR_BAD_DATA,
                        "the file holds rows, not one JSON object of key to value; set `key` to "
                        "the column to look up by. Its columns: %s",
                        input_columns_seen(input, columns));
}
