#include "daemon/reader/csv/header.h"

#include <stdlib.h>

#include "daemon/reader/format.h"
#include "proto/utf8.h"

enum {
    LEAST_SEARCH_SIZE = 1 << 20, /* titles and header must fit in this or in limits.row */
    MOST_TITLES = 1000,          /* lines above the header */
    LOOK_FURTHER = 16,           /* lines after one that may be a title that mentions the key */
    SAMPLE_ROWS = 64,            /* for guessing the header by the shape of the rows */
    TRIAL_ROWS = 100,            /* for finding the delimiter that fits the `header` setting */
    CSV_DELIMITERS = 4,
};

struct csv_head {
    struct input *input;
    struct window window;
    bool starved; /* an answer depended on bytes that have yet to come */
    bool failed;  /* `err` is set */
    struct error *err;

    const char *delimiters[CSV_DELIMITERS]; /* the likeliest first */
    size_t delimiter_count;
    struct csv_record record; /* the last one split */
};

/* Where the header is and how it splits. */
struct csv_choice {
    const char *line; /* NULL: there is none */
    const char *delimiter;
};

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

/* The start of the next line with text on it after the line at `at`, or NULL. */
static const char *csv_head_next_line(struct csv_head *head, const char *at)
{
    at = find_line_break(at, head->window.end);
    while (at < head->window.end && (*at == '\n' || *at == '\r'))
        at++;
    if (at < head->window.end)
        return at;
    head->starved |= !head->window.last;
    return NULL;
}

/* False if the row at `line` is malformed or not all there. */
static bool csv_head_split(struct csv_head *head, const char *line, const char *delimiter)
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

/* How many fields of the last row that was split hold text. */
static size_t csv_head_filled(const struct csv_head *head)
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

/* The header that the shape of the rows suggests, whatever its names. */
static struct csv_choice csv_head_guess(struct csv_head *head)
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

static uint64_t line_number(const struct csv_head *head, const char *at)
{
    return head->input->line + count_line_breaks(text_between(head->window.at, at));
}

static bool record_holds(const struct csv_record *record, const char *name)
{
    for (size_t i = 0; i < csv_stored(record); i++) {
        if (name_matches_loosely(record->fields[i].text, text_of(name)))
            return true;
    }
    return false;
}

static const char *missing_key(const struct csv_head *head)
{
    const struct name_list *key = &head->input->options->key;
    for (size_t i = 0; i < key->count; i++) {
        if (!record_holds(&head->record, key->names[i]))
            return key->names[i];
    }
    return NULL;
}

/* The delimiter that splits the line into most names, with the key among them if `keyed`. */
static const char *widest_split(struct csv_head *head, const char *line, bool keyed)
{
    const char *best = NULL;
    size_t best_score = 0;
    for (size_t i = 0; i < head->delimiter_count; i++) {
        if (!csv_head_split(head, line, head->delimiters[i]) || (keyed && missing_key(head)))
            continue;
        size_t score = 2 * csv_head_filled(head) + (head->record.count > 1);
        if (score > best_score) {
            best = head->delimiters[i];
            best_score = score;
        }
    }
    return best;
}

/* How much a line that holds the key looks like the header. */
enum likeness { LACKS_KEY, KEY_ALONE, LACKS_VALUE, LIKE_PROSE, LIKE_HEADER };

/* Of the last record split, which starts at `line`. */
static enum likeness header_likeness(const struct csv_head *head, const char *line)
{
    const char *value = head->input->options->value;
    if (csv_head_filled(head) < 2)
        return KEY_ALONE;
    if (value)
        return record_holds(&head->record, value) ? LIKE_HEADER : LACKS_VALUE;
    return memmem(line, (size_t)(head->record.end - line), ", ", 2) ? LIKE_PROSE : LIKE_HEADER;
}

/* A sheet of countries may be titled "Country" or "Country, by region" above the header
 * "Country,Code". */
static struct csv_choice find_by_key(struct csv_head *head)
{
    struct csv_choice best = {NULL, NULL};
    enum likeness best_likeness = LACKS_KEY;
    const char *line = head->window.at;
    for (size_t left = MOST_TITLES; line && left && !head->starved; left--) {
        const char *delimiter = widest_split(head, line, true);
        enum likeness likeness = delimiter && csv_head_split(head, line, delimiter)
                                     ? header_likeness(head, line)
                                     : LACKS_KEY;
        /* With a row below it, "id, name" is a header that was typed with spaces. */
        if (best_likeness == LIKE_PROSE && likeness != LIKE_HEADER &&
            csv_head_split(head, line, best.delimiter) && csv_head_filled(head) > 1)
            break;
        if (likeness > best_likeness && (!best_likeness || likeness >= LIKE_PROSE)) {
            best = (struct csv_choice){line, delimiter};
            best_likeness = likeness;
            left = LOOK_FURTHER;
        }
        line = likeness == LIKE_HEADER ? NULL : csv_head_next_line(head, line);
    }
    return best;
}

static bool refuse_unless_utf8(struct csv_head *head, const char *end)
{
    struct text text = text_between(head->window.at, end);
    size_t valid = utf8_valid_prefix(text);
    return valid == text.size || input_refuse(head->input, line_number(head, text.data + valid),
                                              head->err, ERROR_BAD_DATA, NOT_UTF8_ADVICE);
}

static bool refuse_without_header(struct csv_head *head)
{
    struct input *input = head->input;
    struct csv_choice guess = csv_head_guess(head);
    bool split = csv_head_split(head, guess.line, guess.delimiter);
    const char *end = split ? head->record.end : find_line_break(guess.line, head->window.end);
    if (head->failed || !refuse_unless_utf8(head, end))
        return false;
    uint64_t line = line_number(head, guess.line);
    if (!split)
        return input_refuse(input, line, head->err, ERROR_BAD_DATA,
                            "the header has a quote that does not close at the end of its name; "
                            "correct it, or set `quoting` to false");
    if (head->record.text_beyond_capacity)
        return input_refuse_width(input, line, head->err);

    input->delimiter = guess.delimiter;
    buffer_clear(&input->columns_seen);
    for (size_t i = 0; i < csv_stored(&head->record); i++)
        input_see_column(input, head->record.fields[i].text);
    const char *missing = missing_key(head);
    if (!missing || input->columns_seen.failed)
        return input_refuse_keyless(input, line, head->err);
    char columns[NAME_LIST_SIZE];
    return input_refuse(input, line, head->err, ERROR_BAD_DATA,
                        "no header has the key column %s; correct `key`, or set `header` if the "
                        "file has none, or `delimiter`. The columns seem to be: %s",
                        QUOTED(text_of(missing)), input_columns_seen(input, columns));
}

/* How many of the first rows have a cell for each name in `header`, and no more. */
static size_t rows_that_fit(struct csv_head *head, const char *delimiter)
{
    const struct csv_record *record = &head->record;
    size_t width = head->input->options->header.count;
    size_t score = 0;
    const char *line = head->window.at;
    for (size_t i = 0; line && i < TRIAL_ROWS; i++) {
        bool sound = csv_head_split(head, line, delimiter);
        size_t used = sound ? csv_stored(record) : 0;
        while (used > width && !record->fields[used - 1].text.size)
            used--;
        /* A row that splits at all still tells more than one that does not. */
        score += used == width ? TRIAL_ROWS + 1 : used > 1;
        line = csv_head_next_line(head, sound ? record->end : line);
    }
    return score;
}

static bool choose_by_width(struct csv_head *head, struct csv_choice *choice)
{
    const char *rival = NULL;
    size_t best = 0;
    *choice = (struct csv_choice){NULL, head->delimiters[0]};
    if (head->delimiter_count == 1 || head->input->options->header.count == 1)
        return true;
    for (size_t i = 0; i < head->delimiter_count; i++) {
        const char *delimiter = head->delimiters[i];
        /* Text holds commas far more often than tabs. */
        size_t score = 2 * rows_that_fit(head, delimiter);
        score += score && *delimiter == '\t';
        if (score > best) {
            choice->delimiter = delimiter;
            best = score;
            rival = NULL;
        } else if (score == best && score > (size_t)2 * TRIAL_ROWS) {
            rival = delimiter;
        }
    }
    return !rival || input_refuse(head->input, head->input->line, head->err, ERROR_BAD_DATA,
                                  "the rows fit `header` whether split at %s or at %s; set "
                                  "`delimiter`",
                                  QUOTED(text_of(choice->delimiter)), QUOTED(text_of(rival)));
}

/* The header that the settings ask for, or a refusal. With `header` set, its line is NULL. */
static bool csv_head_choose(struct csv_head *head, struct csv_choice *choice)
{
    const struct read_options *options = head->input->options;
    *choice = (struct csv_choice){NULL, NULL};
    if (options->header.count && !options->key.count) {
        for (size_t i = 0; i < options->header.count; i++)
            input_see_column(head->input, text_of(options->header.names[i]));
        return input_refuse_keyless(head->input, head->input->line, head->err);
    }
    if (options->header.count)
        return choose_by_width(head, choice) && !head->failed;
    if (options->key_position || options->value_position)
        *choice = (struct csv_choice){head->window.at, widest_split(head, head->window.at, false)};
    else if (options->key.count)
        *choice = find_by_key(head);
    if (!choice->delimiter || !csv_head_split(head, choice->line, choice->delimiter))
        return !head->failed && !head->starved && refuse_without_header(head);

    struct text header = text_between(choice->line, head->record.end);
    uint64_t line = line_number(head, choice->line);
    if (utf8_valid_prefix(header) < header.size)
        return input_refuse(head->input, line, head->err, ERROR_BAD_DATA, NOT_UTF8_ADVICE);
    return !head->record.text_beyond_capacity || input_refuse_width(head->input, line, head->err);
}

/* Excel reads a first line of `sep=;` as the delimiter. */
static bool take_declaration(struct csv_header *header, struct text line)
{
    if (line.size > 2 && line.data[0] == '"' && line.data[line.size - 1] == '"')
        line = (struct text){line.data + 1, line.size - 2};
    if (!text_starts_with(line, "sep=") && !text_starts_with(line, "SEP="))
        return false;
    struct text rest = {line.data + 4, line.size - 4};
    size_t size = utf8_character_size(rest);
    if (!size || size != rest.size || *rest.data == '"' || *rest.data == '\0')
        return false;
    *(char *)mempcpy(header->declared, rest.data, size) = '\0';
    return true;
}

static bool is_blank(struct text line)
{
    /* All that pandas writes for an empty frame. */
    if (text_is(line, "\"\""))
        return true;
    for (size_t i = 0; i < line.size; i++) {
        if (!memchr(" \t,;|", line.data[i], 5))
            return false;
    }
    return true;
}

static void list_delimiters(const struct csv_header *header, struct csv_head *head)
{
    static const char *const orders[][CSV_DELIMITERS] = {{",", "\t", ";", "|"},
                                                         {"\t", ",", ";", "|"}};
    const char *known = head->input->options->delimiter;
    if (!known && *header->declared)
        known = header->declared;
    memcpy(head->delimiters, orders[head->input->format == &format_tsv], sizeof head->delimiters);
    head->delimiter_count = known ? 1 : CSV_DELIMITERS;
    if (known)
        head->delimiters[0] = known;
}

static bool accept_choice(struct csv_header *header, struct window *window, struct csv_head *head,
                          struct csv_choice choice, struct error *err)
{
    struct input *input = head->input;
    if (choice.line)
        input_advance(input, window, choice.line);
    input->delimiter = choice.delimiter;
    if (!csv_columns_init(&header->columns, choice.line ? &head->record : NULL, input, err))
        return false;
    if (choice.line)
        input_advance(input, window, head->record.end);
    header->found = true;
    return true;
}

/* Nothing is consumed until the choice is certain, so it is the same wherever the bytes are cut. */
static enum step take_header(struct csv_header *header, struct input *input, struct window *window,
                             struct error *err)
{
    const struct limits *limits = input->limits;
    struct csv_head head = {.input = input, .err = err};
    head.window =
        window_clamp(window, limits->row > LEAST_SEARCH_SIZE ? limits->row : LEAST_SEARCH_SIZE);
    bool clamped = head.window.end < window->end;
    if (clamped) {
        /* The search makes do with the whole lines that it has. */
        while (head.window.end[-1] != '\n' && head.window.end[-1] != '\r')
            head.window.end--;
        head.window.last = true;
    }
    size_t most_fields = (size_t)(head.window.end - head.window.at) + 1;
    head.record.capacity = most_fields < limits->columns ? most_fields : limits->columns;
    head.record.fields = malloc((head.record.capacity + 1) * sizeof *head.record.fields);
    if (!head.record.fields)
        return step_if(error_no_memory(err));
    list_delimiters(header, &head);

    struct csv_choice choice;
    bool chosen = csv_head_choose(&head, &choice);
    enum step step = head.starved && !head.failed
                         ? STEP_WAIT
                         : step_if(chosen && accept_choice(header, window, &head, choice, err));
    free(head.record.fields);
    return step;
}

enum step csv_header_step(struct csv_header *header, struct input *input, struct window *window,
                          struct error *err)
{
    if (window->at == window->end)
        return STEP_WAIT;
    if (*window->at == '\n' || *window->at == '\r')
        return input_take_line_break(input, window) ? STEP_ON : STEP_WAIT;

    struct window row = window_clamp(window, input->limits->row);
    struct text line = text_between(row.at, find_line_break(row.at, row.end));
    if (line.data + line.size == row.end && !row.last)
        return input_await_row(input, window, &row, err);
    if (input->line > input->options->skip_lines && !is_blank(line) &&
        !take_declaration(header, line))
        return take_header(header, input, window, err);
    window->at += line.size;
    return STEP_ON;
}
