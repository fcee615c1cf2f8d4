/*
 * The first lines are split on trial with each possible delimiter. The header is the row that names
 * the key column, below any titles. If none does, the shape of the rows suggests one for the error.
 */
#include "daemon/reader/csv/header.h"

#include <stdlib.h>

#include "daemon/reader/csv/detect.h"
#include "daemon/reader/csv/options.h"
#include "daemon/reader/format.h"
#include "proto/utf8.h"

enum {
    LEAST_SEARCH_SIZE = 1 << 20, /* titles and header must fit in this or in limits.row */
    MOST_TITLES = 1000,          /* lines above the header */
    LOOK_FURTHER = 16,           /* lines after one that may be a title that mentions the key */
    SAMPLE_ROWS = 64,            /* for guessing the header by the shape of the rows */
    TRIAL_ROWS = 100,            /* for finding the delimiter that fits the `header` setting */
    RIVAL_LINES = 4,             /* after the header, in which another would be noticed */
    CSV_DELIMITERS = 5,
};

struct header_search {
    struct input *input;
    struct input_window window;
    bool needs_more; /* the result depends on bytes that have not arrived */
    bool failed;     /* `err` is set */
    struct error *err;
    bool has_rivals;

    const char *delimiters[CSV_DELIMITERS]; /* the likeliest first */
    size_t delimiter_count;
    struct csv_row row; /* the last one that was split */
};

struct header_choice {
    const char *line; /* where the header starts, or NULL if the file has none */
    const char *delimiter;
};

/* What the first rows look like when split at one delimiter. */
struct csv_sample {
    size_t count;
    struct sampled_row {
        const char *line;
        size_t width;
        size_t filled;
        bool starts_blank;
    } rows[SAMPLE_ROWS];
};

static struct text text_from(const struct header_search *search, const char *at)
{
    return text_between(at, search->window.end);
}

/* The start of the next line after the one at `at` that is neither empty nor a comment, or NULL. */
static const char *next_line(struct header_search *search, const char *at)
{
    do {
        at = find_line_break(at, search->window.end);
        while (at < search->window.end && is_line_break(*at))
            at++;
    } while (is_declared_comment(search->input->options, text_from(search, at)));
    if (at < search->window.end)
        return at;
    search->needs_more |= !search->window.last;
    return NULL;
}

static bool is_remark(const struct header_search *search, const char *line)
{
    return !search->input->options->comment && looks_like_remark(text_from(search, line));
}

/* False if the row at `line` is malformed or not all there. */
static bool try_split(struct header_search *search, const char *line, const char *delimiter)
{
    struct csv_dialect dialect = csv_dialect_of(search->input->options, delimiter);
    struct input_window rest = {line, search->window.end, search->window.last};
    enum csv_result result = csv_split(&dialect, &rest, &search->row);
    search->needs_more |= result == CSV_INCOMPLETE;
    if (result != CSV_ROW || search->failed)
        return false;
    search->failed = !csv_decode(&dialect, &search->row, search->input, search->err);
    return !search->failed;
}

/* How many fields of the last row that was split hold text. */
static size_t filled_fields(const struct header_search *search)
{
    size_t filled = 0;
    for (size_t i = 0; i < csv_stored_fields(&search->row); i++)
        filled += search->row.fields[i].text.size > 0;
    return filled;
}

/* How many of the last row's delimiters a backslash may escape. */
static size_t escaped_delimiters(const struct header_search *search)
{
    const struct csv_row *row = &search->row;
    if (search->input->options->escape != ESCAPE_UNSET || row->count > row->capacity)
        return 0;
    struct csv_row before_last = {
        .fields = row->fields, .capacity = row->count - 1, .count = row->count - 1};
    return cells_ending_in_backslash(&before_last);
}

static void take_sample(struct header_search *search, const char *delimiter,
                        struct csv_sample *sample)
{
    const char *line = search->window.at;
    sample->count = 0;
    for (size_t i = 0; line && i < SAMPLE_ROWS; i++) {
        const struct csv_row *row = &search->row;
        bool valid = try_split(search, line, delimiter);
        if (valid && row->text_size && !is_remark(search, line))
            sample->rows[sample->count++] =
                (struct sampled_row){line, row->count - escaped_delimiters(search),
                                     filled_fields(search), !row->fields[0].text.size};
        line = next_line(search, valid ? row->end : line);
    }
}

/* How many rows have the commonest width above one. */
static size_t commonest_width(const struct csv_sample *sample, size_t *width)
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

/* Skips titles, which a spreadsheet pads to the full width with empty cells. */
static const char *first_full_row(const struct csv_sample *sample, size_t width)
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
static struct header_choice guess_header(struct header_search *search)
{
    struct header_choice best = {search->window.at, search->delimiters[0]};
    size_t best_rows = 0;
    size_t best_width = 0;
    for (size_t i = 0; i < search->delimiter_count; i++) {
        struct csv_sample sample;
        size_t width;
        take_sample(search, search->delimiters[i], &sample);
        size_t rows = commonest_width(&sample, &width);
        /* In a file of one column, a few cells may hold a separator. */
        if (2 * rows < sample.count && rows < 4)
            continue;
        if (rows > best_rows || (rows && rows == best_rows && width > best_width)) {
            best = (struct header_choice){first_full_row(&sample, width), search->delimiters[i]};
            best_rows = rows;
            best_width = width;
        }
    }
    return best;
}

static uint64_t line_number(const struct header_search *search, const char *at)
{
    return search->input->line + count_line_breaks(text_between(search->window.at, at));
}

static bool row_holds(const struct csv_row *row, const char *name)
{
    for (size_t i = 0; i < csv_stored_fields(row); i++) {
        if (name_matches_loosely(row->fields[i].text, text_of(name)))
            return true;
    }
    return false;
}

static const char *missing_key(const struct header_search *search)
{
    const struct name_list *key = &search->input->options->key;
    for (size_t i = 0; i < key->count; i++) {
        if (!row_holds(&search->row, key->names[i]))
            return key->names[i];
    }
    return NULL;
}

/* The delimiter that splits the line into most names, with the key among them if `keyed`. */
static const char *widest_split(struct header_search *search, const char *line, bool keyed)
{
    const char *best = NULL;
    size_t best_score = 0;
    for (size_t i = 0; i < search->delimiter_count; i++) {
        if (!try_split(search, line, search->delimiters[i]) || (keyed && missing_key(search)))
            continue;
        size_t score = 2 * filled_fields(search) + (search->row.count > 1);
        if (score > best_score) {
            best = search->delimiters[i];
            best_score = score;
        }
    }
    return best;
}

/* How much a line that holds the key looks like the header. */
enum header_likeness { LACKS_KEY, LIKE_COMMENT, KEY_ALONE, LACKS_VALUE, LIKE_PROSE, LIKE_HEADER };

/* Judges the row that was split last, which starts at `line`. */
static enum header_likeness header_likeness(const struct header_search *search, const char *line)
{
    const char *value = search->input->options->value;
    if (is_remark(search, line))
        return LIKE_COMMENT;
    if (filled_fields(search) < 2)
        return KEY_ALONE;
    if (value && !row_holds(&search->row, value))
        return LACKS_VALUE;
    return memmem(line, (size_t)(search->row.end - line), ", ", 2) ? LIKE_PROSE : LIKE_HEADER;
}

/* The first line that names the key may be a title, such as "Country, by region" above the header
 * "Country,Code", so the next few lines are searched for a better match. */
static struct header_choice find_by_key(struct header_search *search)
{
    struct header_choice best = {NULL, NULL};
    enum header_likeness best_likeness = LACKS_KEY;
    const char *line = search->window.at;
    for (size_t left = MOST_TITLES; line && left && !search->needs_more; left--) {
        const char *delimiter = widest_split(search, line, true);
        enum header_likeness likeness = delimiter && try_split(search, line, delimiter)
                                            ? header_likeness(search, line)
                                            : LACKS_KEY;
        /* With a row below it, "id, name" is a header that was typed with spaces. */
        if (best_likeness == LIKE_PROSE && likeness != LIKE_HEADER &&
            try_split(search, line, best.delimiter) && filled_fields(search) > 1)
            break;
        if (likeness > best_likeness && (best_likeness <= LIKE_COMMENT || likeness >= LIKE_PROSE)) {
            best = (struct header_choice){line, delimiter};
            best_likeness = likeness;
            left = LOOK_FURTHER;
        }
        line = likeness == LIKE_HEADER ? NULL : next_line(search, line);
    }
    return best;
}

/* A key's name alone may well be data, as ID is Indonesia, but two of the settings' names are not.
 */
static bool holds_two_names(const struct header_search *search)
{
    const struct read_options *options = search->input->options;
    return options->key.count > 1 ||
           (options->value && row_holds(&search->row, options->value) &&
            !name_matches_loosely(text_of(options->value), text_of(options->key.names[0])));
}

/* A line before the first full row that would do as well as the header, or NULL. */
static const char *find_rival(struct header_search *search, struct header_choice choice)
{
    if (!try_split(search, choice.line, choice.delimiter))
        return NULL;
    size_t names = filled_fields(search);
    size_t names_size = search->row.text_size;
    const char *line = search->row.end;
    for (size_t left = RIVAL_LINES; left && (line = next_line(search, line)); left--) {
        const char *delimiter = is_remark(search, line) ? NULL : widest_split(search, line, true);
        if (delimiter && try_split(search, line, delimiter)) {
            bool repeats = filled_fields(search) == names && search->row.text_size == names_size;
            if (!repeats &&
                (holds_two_names(search) || (names > 1 && filled_fields(search) > names)))
                return line;
        }
        if (!try_split(search, line, choice.delimiter) || filled_fields(search) >= names)
            break;
        line = search->row.end;
    }
    return NULL;
}

static bool refuse_rivals(struct header_search *search, struct header_choice choice)
{
    const char *rival =
        search->input->options->skip_lines_given ? NULL : find_rival(search, choice);
    uint64_t line = line_number(search, choice.line);
    search->has_rivals = rival;
    return !rival ||
           input_refuse(search->input, line, search->err, ERROR_BAD_DATA,
                        "both this line and line %" PRIu64
                        " could be the header; set `skip_lines` to %" PRIu64
                        " for this one, or to %" PRIu64 " for that",
                        line_number(search, rival), line - 1, line_number(search, rival) - 1);
}

static bool refuse_unless_utf8(struct header_search *search, const char *end)
{
    struct text text = text_between(search->window.at, end);
    size_t valid = utf8_valid_prefix(text);
    return valid == text.size || input_refuse(search->input, line_number(search, text.data + valid),
                                              search->err, ERROR_BAD_DATA, NOT_UTF8_ADVICE);
}

static bool refuse_without_header(struct header_search *search)
{
    struct input *input = search->input;
    struct header_choice guess = guess_header(search);
    bool split = try_split(search, guess.line, guess.delimiter);
    const char *end = split ? search->row.end : find_line_break(guess.line, search->window.end);
    if (search->failed || !refuse_unless_utf8(search, end))
        return false;
    uint64_t line = line_number(search, guess.line);
    if (!split)
        return input_refuse(input, line, search->err, ERROR_BAD_DATA,
                            "the header has a quote that does not close at the end of its name; "
                            "correct it, or set `quoting` to false");
    if (search->row.text_beyond_capacity)
        return input_refuse_width(input, line, search->err);

    input->delimiter = guess.delimiter;
    buffer_clear(&input->columns_seen);
    for (size_t i = 0; i < csv_stored_fields(&search->row); i++)
        input_note_column(input, search->row.fields[i].text);
    const char *missing = missing_key(search);
    if (!missing || input->columns_seen.failed)
        return input_refuse_keyless(input, line, search->err);
    char columns[NAME_LIST_SIZE];
    return input_refuse(input, line, search->err, ERROR_BAD_DATA,
                        "no header has the key column %s; correct `key`, or set `header` if the "
                        "file has none%s. The columns seem to be: %s",
                        QUOTED(text_of(missing)),
                        input->options->delimiter ? "" : ", or `delimiter`",
                        input_columns_seen(input, columns));
}

/* How many of the first rows have a cell for each name in `header`, and no more. */
static size_t rows_that_fit(struct header_search *search, const char *delimiter)
{
    const struct csv_row *row = &search->row;
    size_t width = search->input->options->header.count;
    size_t score = 0;
    const char *line = search->window.at;
    for (size_t i = 0; line && i < TRIAL_ROWS; i++) {
        bool valid = try_split(search, line, delimiter);
        size_t used = valid && !is_remark(search, line) ? csv_stored_fields(row) : 0;
        while (used > width && !row->fields[used - 1].text.size)
            used--;
        /* Rows that split into the wrong number of cells only break ties. */
        score += used == width ? TRIAL_ROWS + 1 : used > 1;
        line = next_line(search, valid ? row->end : line);
    }
    return score;
}

static bool choose_by_width(struct header_search *search, struct header_choice *choice)
{
    const char *rival = NULL;
    size_t best = 0;
    *choice = (struct header_choice){NULL, search->delimiters[0]};
    if (search->delimiter_count == 1 || search->input->options->header.count == 1)
        return true;
    for (size_t i = 0; i < search->delimiter_count; i++) {
        const char *delimiter = search->delimiters[i];
        /* Text holds commas far more often than tabs, and tabs more often than Ctrl-A. */
        size_t score = 3 * rows_that_fit(search, delimiter);
        score += !score ? 0 : *delimiter == '\1' ? 2 : *delimiter == '\t';
        if (score > best) {
            choice->delimiter = delimiter;
            best = score;
            rival = NULL;
        } else if (score == best && score > (size_t)3 * TRIAL_ROWS) {
            rival = delimiter;
        }
    }
    return !rival || input_refuse(search->input, search->input->line, search->err, ERROR_BAD_DATA,
                                  "the rows fit `header` whether split at %s or at %s; set "
                                  "`delimiter`",
                                  QUOTED(text_of(choice->delimiter)), QUOTED(text_of(rival)));
}

/* The header that the settings ask for, or a refusal. With `header` set, its line is NULL. */
static bool choose_header(struct header_search *search, struct header_choice *choice)
{
    const struct read_options *options = search->input->options;
    *choice = (struct header_choice){NULL, NULL};
    if (options->header.count && !options->key.count) {
        for (size_t i = 0; i < options->header.count; i++)
            input_note_column(search->input, text_of(options->header.names[i]));
        return input_refuse_keyless(search->input, search->input->line, search->err);
    }
    if (options->header.count)
        return choose_by_width(search, choice) && !search->failed;
    if (options->key_position || options->value_position)
        *choice = (struct header_choice){search->window.at,
                                         widest_split(search, search->window.at, false)};
    else if (options->key.count)
        *choice = find_by_key(search);
    if (choice->delimiter && !options->key_position && !options->value_position &&
        !refuse_rivals(search, *choice))
        return false;
    if (!choice->delimiter || !try_split(search, choice->line, choice->delimiter))
        return !search->failed && !search->needs_more && refuse_without_header(search);

    struct text header = text_between(choice->line, search->row.end);
    uint64_t line = line_number(search, choice->line);
    if (utf8_valid_prefix(header) < header.size)
        return input_refuse(search->input, line, search->err, ERROR_BAD_DATA, NOT_UTF8_ADVICE);
    return !search->row.text_beyond_capacity ||
           input_refuse_width(search->input, line, search->err);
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
    /* pandas writes an empty data frame as one pair of quotes. */
    if (text_is(line, "\"\""))
        return true;
    for (size_t i = 0; i < line.size; i++) {
        if (!memchr(" \t,;|", line.data[i], 5))
            return false;
    }
    return true;
}

static void list_delimiters(const struct csv_header *header, struct header_search *search)
{
    static const char *const orders[][CSV_DELIMITERS] = {{",", "\t", ";", "|", "\1"},
                                                         {"\t", ",", ";", "|", "\1"}};
    const char *known = search->input->options->delimiter;
    if (!known && *header->declared)
        known = header->declared;
    memcpy(search->delimiters, orders[search->input->format == &format_tsv],
           sizeof search->delimiters);
    search->delimiter_count = known ? 1 : CSV_DELIMITERS;
    if (known)
        search->delimiters[0] = known;
}

static uint64_t comments_among(const struct read_options *options, struct text titles)
{
    const char *end = titles.data + titles.size;
    uint64_t count = 0;
    for (const char *at = titles.data; at < end; at = find_line_break(at, end) + 1)
        count +=
            options->comment ? is_declared_comment(options, text_between(at, end)) : *at == '#';
    return count;
}

static bool accept_choice(struct csv_header *header, struct input_window *window,
                          struct header_search *search, struct header_choice choice,
                          struct error *err)
{
    struct input *input = search->input;
    if (choice.line) {
        input->not_data += comments_among(input->options, text_between(window->at, choice.line));
        input_advance(input, window, choice.line);
        header->quoted = search->row.fields[0].quoted;
    }
    input->delimiter = choice.delimiter;
    if (!csv_columns_init(&header->columns, choice.line ? &search->row : NULL, input, err))
        return false;
    if (choice.line)
        input_advance(input, window, search->row.end);
    header->found = true;
    return true;
}

/* Nothing is consumed until the choice is certain, so it is the same wherever the bytes are cut. */
static enum parse_step take_header(struct csv_header *header, struct input *input,
                                   struct input_window *window, struct error *err)
{
    const struct limits *limits = input->limits;
    struct header_search search = {.input = input, .err = err};
    search.window =
        window_clamp(window, limits->row > LEAST_SEARCH_SIZE ? limits->row : LEAST_SEARCH_SIZE);
    if (search.window.end < window->end) {
        /* At the size limit, the search treats the last whole line as the end of the file. */
        while (search.window.end[-1] != '\n' && search.window.end[-1] != '\r')
            search.window.end--;
        search.window.last = true;
    }
    size_t most_fields = (size_t)(search.window.end - search.window.at) + 1;
    search.row.capacity = most_fields < limits->columns ? most_fields : limits->columns;
    search.row.fields = malloc((search.row.capacity + 1) * sizeof *search.row.fields);
    if (!search.row.fields)
        return step_if(error_no_memory(err));
    list_delimiters(header, &search);

    struct header_choice choice;
    bool chosen = choose_header(&search, &choice);
    enum parse_step step =
        search.needs_more && !search.failed
            ? STEP_WAIT
            : step_if(chosen && accept_choice(header, window, &search, choice, err));
    header->has_rivals = search.has_rivals;
    free(search.row.fields);
    return step;
}

enum parse_step csv_header_step(struct csv_header *header, struct input *input,
                                struct input_window *window, struct error *err)
{
    if (window->at == window->end)
        return STEP_WAIT;
    if (*window->at == '\n' || *window->at == '\r')
        return input_take_line_break(input, window) ? STEP_ON : STEP_WAIT;

    struct input_window clamped = window_clamp(window, input->limits->row);
    struct text line = text_between(clamped.at, find_line_break(clamped.at, clamped.end));
    if (line.data + line.size == clamped.end && !clamped.last)
        return input_await_row(input, window, &clamped, err);
    bool skipped = input->line <= input->options->skip_lines;
    if (!skipped && is_declared_comment(input->options, line))
        input->not_data++;
    else if (!skipped && !is_blank(line) && !take_declaration(header, line))
        return take_header(header, input, window, err);
    window->at += line.size;
    return STEP_ON;
}
