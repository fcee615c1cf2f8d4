/*
 * Skipping a malformed row must neither take good rows with it nor make a row of an object nested
 * in it. Its brackets and quotes cannot be trusted, so indentation counts as well: the row ends
 * where its brackets balance, or at the first line that is not indented as a part of it.
 */
#include "daemon/reader/json/malformed.h"

enum { EXCERPT_SIZE = 24 };

struct row_end_search {
    const struct json_place *place;
    bool bracketed; /* the row starts with a bracket */
    bool in_string;
    size_t depth;
    size_t arrays;
    char previous; /* the last byte that is not white space */
};

static bool starts_another_row(const struct row_end_search *search, size_t indent, char first)
{
    if (search->depth == 0)
        return true;
    if (first == '{' && search->arrays == 0 && search->previous != ':')
        return true;
    if (indent > search->place->indent)
        return false;
    if (first == '"' || first == '}')
        return search->place->closer == '}' && (first == '"' || indent < search->place->indent);
    return first != ',' && (first != ']' || search->arrays == 0);
}

/* In an array on one line, one missing quote would hide all later rows inside strings. */
static bool starts_next_element(const struct row_end_search *search, const char *at)
{
    return search->place->closer == ']' && search->place->shares_line && search->arrays == 0 &&
           search->previous == ',' && at[0] == '{' && at[1] == '"';
}

/* Whether the row ends before this byte, which is outside any string. */
static bool ends_before(struct row_end_search *search, char byte)
{
    char closer = search->place->closer;
    if (search->depth == 0 && closer && (byte == ',' || byte == closer))
        return true;
    if (search->depth == 0 && search->bracketed && byte == '{' && search->previous)
        return true;
    if (byte == '{' || byte == '[') {
        search->depth++;
        search->arrays += byte == '[';
    } else if (byte == '}' || byte == ']') {
        search->depth -= search->depth > 0;
        search->arrays -= byte == ']' && search->arrays > 0;
    }
    return false;
}

/* NULL if more bytes are needed to tell. */
static const char *find_row_end(const struct input_window *row, const struct json_place *place)
{
    struct row_end_search search = {.place = place,
                                    .bracketed = *row->at == '{' || *row->at == '['};
    const char *line_break = NULL;
    size_t indent = 0;
    bool escaped = false;
    for (const char *at = row->at; at < row->end; at++) {
        if (*at == '\n' || *at == '\r') {
            if (search.depth == 0)
                return at;
            line_break = line_break ? line_break : at;
            indent = 0;
            search.in_string = escaped = false;
            continue;
        }
        if (*at == ' ' || *at == '\t') {
            indent++;
            continue;
        }
        if (line_break && starts_another_row(&search, indent, *at))
            return line_break;
        line_break = NULL;
        if (at + 1 < row->end && starts_next_element(&search, at))
            return at;
        if (!search.in_string && ends_before(&search, *at) && at > row->at)
            return at;
        search.in_string ^= *at == '"' && !escaped;
        escaped = search.in_string && *at == '\\' && !escaped;
        search.previous = *at;
    }
    return row->last ? row->end : NULL;
}

/* Advice for the common mistakes of people and tools that write JSON. */
static const char *remedy_for(struct text excerpt)
{
    static const struct {
        const char *starts[3];
        const char *advice;
    } mistakes[] = {
        {{"//", "/*", "#"}, "JSON has no comments, so remove it"},
        {{"```"}, "remove the Markdown fence"},
        {{"NaN", "Infinity"}, "JSON has no such number, so write null or quote it"},
        {{"True", "False", "None"}, "JSON spells these true, false and null"},
        {{"'", "“", "”"}, "use straight double quotes"},
    };
    if (excerpt.size && !*excerpt.data)
        return "NUL bytes show a file that is unfinished or damaged, so write it again";
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        for (size_t j = 0; j < COUNT_OF(mistakes[i].starts) && mistakes[i].starts[j]; j++) {
            if (text_starts_with(excerpt, mistakes[i].starts[j]))
                return mistakes[i].advice;
        }
    }
    return "correct the JSON";
}

/* The error is ERROR_BAD_ROW, unless a limit is the cause. */
static bool describe_malformed(struct input *input, const char *start,
                               const struct scanner *scanner, struct error *err)
{
    uint64_t line = input->line + count_line_breaks(text_between(start, scanner->at));
    if (scanner->problem == scan_too_deep)
        return input_refuse(input, line, err, ERROR_TOO_LARGE,
                            "arrays and objects are nested deeper than limits.nesting (%" PRIu64
                            "); flatten them, or raise the limit",
                            input->limits->nesting);
    if (scanner->problem == scan_not_utf8)
        return input_refuse(input, line, err, ERROR_BAD_ROW, NOT_UTF8_ADVICE);

    struct text excerpt = text_between(scanner->at, scanner->end);
    excerpt.size = excerpt.size < EXCERPT_SIZE ? excerpt.size : EXCERPT_SIZE;
    excerpt =
        text_between(excerpt.data, find_line_break(excerpt.data, excerpt.data + excerpt.size));
    error_format(err, ERROR_BAD_ROW, "%s", scanner->problem);
    if (excerpt.size)
        error_format(err, ERROR_BAD_ROW, "%s, at %s", err->message, QUOTED(excerpt));
    if (line != input->line)
        error_format(err, ERROR_BAD_ROW, "%s on line %" PRIu64, err->message, line);
    return input_refuse(input, input->line, err, ERROR_BAD_ROW, "%s; %s", err->message,
                        remedy_for(excerpt));
}

bool json_refuse_malformed(struct input *input, const char *start, const struct scanner *scanner,
                           struct error *err)
{
    describe_malformed(input, start, scanner, err);
    err->code = err->code == ERROR_BAD_ROW ? ERROR_BAD_DATA : err->code;
    return false;
}

enum parse_step json_skip_malformed(struct input *input, struct input_window *window,
                                    const struct json_place *place, const struct scanner *scanner,
                                    struct error *err)
{
    const char *end = window->at;
    if (input->bad_rows < input->options->max_bad_rows && scanner->problem != scan_too_deep) {
        struct input_window row = window_clamp(window, input->limits->row);
        end = find_row_end(&row, place);
        if (!end)
            return input_await_row(input, window, &row, err);
    }
    describe_malformed(input, window->at, scanner, err);
    if (!input_skip_bad_row(input, err))
        return STEP_FAILED;
    input_advance(input, window, end);
    return STEP_ON;
}

bool json_refuse_unclosed(const struct input *input, char closer, struct error *err)
{
    return input_refuse(input, input->line, err, ERROR_BAD_DATA,
                        "the file ends before its closing %c, so it seems cut short; write the "
                        "whole file again",
                        closer);
}
