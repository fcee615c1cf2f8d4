/* CSV and TSV, which differ only in the delimiter that is tried first: the way to their rows. */
#include <stdlib.h>

#include "daemon/reader/csv/header.h"
#include "daemon/reader/csv/rows.h"
#include "daemon/reader/format.h"
#include "proto/utf8.h"

/* Titles and header must fit in limits.row, or in this if it is more. */
enum { LEAST_HEAD = 1 << 20, LONGEST_CHARACTER = 4 };

struct csv_parser {
    struct input *input;
    bool tab_first;
    char declared[LONGEST_CHARACTER + 1]; /* by a `sep=` line */
    bool in_rows;
    struct csv_rows rows;
};

static void *create_parser(struct input *input, bool tab_first)
{
    struct csv_parser *parser = calloc(1, sizeof *parser);
    if (parser) {
        parser->input = input;
        parser->tab_first = tab_first;
    }
    return parser;
}

static void *csv_create(struct input *input)
{
    return create_parser(input, false);
}

static void *tsv_create(struct input *input)
{
    return create_parser(input, true);
}

/* Excel reads a first line of `sep=;` as the delimiter. */
static bool take_declaration(struct csv_parser *parser, struct text line)
{
    if (line.size > 2 && line.data[0] == '"' && line.data[line.size - 1] == '"')
        line = (struct text){line.data + 1, line.size - 2};
    if (!text_starts_with(line, "sep=") && !text_starts_with(line, "SEP="))
        return false;
    struct text rest = {line.data + 4, line.size - 4};
    size_t size = utf8_character_size(rest);
    if (!size || size != rest.size || *rest.data == '"' || *rest.data == '\0')
        return false;
    *(char *)mempcpy(parser->declared, rest.data, size) = '\0';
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

static void list_delimiters(const struct csv_parser *parser, struct csv_head *head)
{
    static const char *const orders[][CSV_DELIMITERS] = {{",", "\t", ";", "|"},
                                                         {"\t", ",", ";", "|"}};
    const char *known = parser->input->options->delimiter;
    if (!known && *parser->declared)
        known = parser->declared;
    memcpy(head->delimiters, orders[parser->tab_first], sizeof head->delimiters);
    head->delimiter_count = known ? 1 : CSV_DELIMITERS;
    if (known)
        head->delimiters[0] = known;
}

static bool start_rows(struct csv_parser *parser, struct window *window, struct csv_head *head,
                       struct csv_choice choice, struct error *err)
{
    struct input *input = parser->input;
    if (choice.line)
        input_advance(input, window, choice.line);
    input->delimiter = choice.delimiter;
    if (!csv_rows_init(&parser->rows, input, choice.delimiter, choice.line ? &head->record : NULL,
                       err))
        return false;
    if (choice.line)
        input_advance(input, window, head->record.end);
    parser->in_rows = true;
    return true;
}

/* Nothing is consumed until the choice is certain, so it is the same wherever the bytes are cut. */
static enum step take_header(struct csv_parser *parser, struct window *window, struct error *err)
{
    struct input *input = parser->input;
    const struct limits *limits = input->limits;
    struct csv_head head = {.input = input, .err = err};
    head.window = window_clamp(window, limits->row > LEAST_HEAD ? limits->row : LEAST_HEAD);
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
    list_delimiters(parser, &head);

    struct csv_choice choice;
    bool chosen = csv_head_choose(&head, &choice);
    enum step step = head.starved && !head.failed
                         ? STEP_WAIT
                         : step_if(chosen && start_rows(parser, window, &head, choice, err));
    free(head.record.fields);
    return step;
}

static enum step csv_step(void *context, struct window *window, struct error *err)
{
    struct csv_parser *parser = context;
    struct input *input = parser->input;
    if (parser->in_rows)
        return csv_rows_take(&parser->rows, window, err);
    if (window->at == window->end)
        return STEP_WAIT;
    if (*window->at == '\n' || *window->at == '\r')
        return input_take_line_break(input, window) ? STEP_ON : STEP_WAIT;

    struct window row = window_clamp(window, input->limits->row);
    struct text line = text_between(row.at, find_line_break(row.at, row.end));
    if (line.data + line.size == row.end && !row.last)
        return input_await_row(input, window, &row, err);
    if (input->line > input->options->skip_lines && !is_blank(line) &&
        !take_declaration(parser, line))
        return take_header(parser, window, err);
    window->at += line.size;
    return STEP_ON;
}

static void csv_free(void *context)
{
    struct csv_parser *parser = context;
    csv_rows_free(&parser->rows);
    free(parser);
}

const struct format format_csv = {
    .name = "csv",
    .extensions = {".csv"},
    .create = csv_create,
    .step = csv_step,
    .free = csv_free,
};

const struct format format_tsv = {
    .name = "tsv",
    .extensions = {".tsv", ".tab"},
    .create = tsv_create,
    .step = csv_step,
    .free = csv_free,
};
