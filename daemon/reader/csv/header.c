#include "daemon/reader/csv/header.h"

enum { SAMPLE_ROWS = 64 };

/* What the first rows look like when split at one delimiter. */
struct sample {
    size_t count;
    struct sampled_row {
        const char *line;
        size_t width;
        size_t filled;
        bool starts_blank;
    } rows[SAMPLE_ROWS];
};

const char *csv_head_next_line(struct csv_head *head, const char *at)
{
    at = find_line_break(at, head->window.end);
    while (at < head->window.end && (*at == '\n' || *at == '\r'))
        at++;
    if (at < head->window.end)
        return at;
    head->starved |= !head->window.last;
    return NULL;
}

bool csv_head_split(struct csv_head *head, const char *line, const char *delimiter)
{
    struct csv_dialect dialect = csv_dialect_of(text_of(delimiter), head->input->options->quoting);
    struct window rest = {line, head->window.end, head->window.last};
    enum csv_result result = csv_split(&dialect, &rest, &head->record);
    head->starved |= result == CSV_INCOMPLETE;
    if (result != CSV_RECORD || head->failed)
        return false;
    head->failed = !csv_undouble_quotes(&head->record, head->input, head->err);
    return !head->failed;
}

size_t csv_head_filled(const struct csv_head *head)
{
    size_t filled = 0;
    for (size_t i = 0; i < csv_stored(&head->record); i++)
        filled += head->record.fields[i].text.size > 0;
    return filled;
}

static void take_sample(struct csv_head *head, const char *delimiter, struct sample *sample)
{
    const char *line = head->window.at;
    sample->count = 0;
    for (size_t i = 0; line && i < SAMPLE_ROWS; i++) {
        const struct csv_record *record = &head->record;
        bool sound = csv_head_split(head, line, delimiter);
        if (sound && record->text_size)
            sample->rows[sample->count++] = (struct sampled_row){
                line, record->count, csv_head_filled(head), !record->fields[0].text.size};
        line = csv_head_next_line(head, sound ? record->end : line);
    }
}

/* How many rows have the commonest width above one. */
static size_t commonest_width(const struct sample *sample, size_t *width)
{
    size_t most = 0;
    *width = 1;
    for (size_t i = 0; i < sample->count; i++) {
        size_t candidate = sample->rows[i].width;
        size_t rows = 0;
        for (size_t j = 0; j < sample->count; j++)
            rows += sample->rows[j].width == candidate;
        if (candidate > 1 && (rows > most || (rows == most && candidate > *width))) {
            most = rows;
            *width = candidate;
        }
    }
    return most;
}

/* A title that a spreadsheet padded to the full width is mostly empty. */
static const char *first_full_row(const struct sample *sample, size_t width)
{
    size_t fullest = 0;
    for (size_t i = 0; i < sample->count; i++) {
        if (sample->rows[i].width == width && sample->rows[i].filled > fullest)
            fullest = sample->rows[i].filled;
    }
    for (size_t i = 0; i < sample->count; i++) {
        const struct sampled_row *row = &sample->rows[i];
        if (row->width == width && 2 * row->filled + row->starts_blank > fullest)
            return row->line;
    }
    return NULL;
}

struct csv_choice csv_head_guess(struct csv_head *head)
{
    struct csv_choice best = {head->window.at, head->delimiters[0]};
    size_t best_rows = 0;
    size_t best_width = 0;
    for (size_t i = 0; i < head->delimiter_count; i++) {
        struct sample sample;
        size_t width;
        take_sample(head, head->delimiters[i], &sample);
        size_t rows = commonest_width(&sample, &width);
        /* In a file of one column, a few cells may hold a separator. */
        if (2 * rows < sample.count && rows < 4)
            continue;
        if (rows > best_rows || (rows && rows == best_rows && width > best_width)) {
            best = (struct csv_choice){first_full_row(&sample, width), head->delimiters[i]};
            best_rows = rows;
            best_width = width;
        }
    }
    return best;
}
