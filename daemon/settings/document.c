#include "daemon/settings/document.h"

#include <ctype.h>

#include "daemon/settings/fields.h"
#include "proto/json_scan.h"
#include "proto/json_write.h"

#define ANY_NAME "*"

struct map_rewrite {
    struct scanner scanner;
    const char *copied; /* the input before this is in `out` */
    struct buffer out;
    bool map_is_broken;
};

static size_t count_line_ends(struct text text)
{
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += text.data[i] == '\n';
    return count;
}

/* The byte after the string that opens at `at`. A line break in it is left for the parser. */
static char *skip_string(char *at, const char *end)
{
    for (at++; at < end && *at != '"' && *at != '\n'; at++)
        at += *at == '\\' && at + 1 < end;
    return at + (at < end);
}

/* The byte after the comment that starts at `at`; `at` if none does; NULL if it never ends. */
static char *skip_comment(char *at, char *end)
{
    struct text rest = text_between(at, end);
    if (text_starts_with(rest, "//"))
        return memchr(at, '\n', rest.size) ?: end;
    if (!text_starts_with(rest, "/*"))
        return at;
    char *close = memmem(at + 2, rest.size - 2, "*/", 2);
    return close ? close + 2 : NULL;
}

bool document_blank_comments(struct buffer *json, struct error *err)
{
    if (!json->size)
        return true;
    char *end = json->data + json->size;
    char *comma = NULL; /* the last thing seen, if it is a comma that follows a value */
    char last = ',';
    for (char *at = json->data; at < end;) {
        char *after = skip_comment(at, end);
        if (!after)
            return BAD_CONFIG(err, "line %zu: this comment has no */ at its end",
                              1 + count_line_ends(text_between(json->data, at)));
        if (after > at || isspace((unsigned char)*at)) {
            for (; at < after; at++)
                *at = *at == '\n' ? '\n' : ' ';
            at += at < end && isspace((unsigned char)*at);
            continue;
        }
        if (comma && (*at == ']' || *at == '}'))
            *comma = ' ';
        comma = *at == ',' && !strchr(",[{", last) ? at : NULL;
        last = *at;
        at = *at == '"' ? skip_string(at, end) : at + 1;
    }
    return true;
}

static bool quote_map(struct map_rewrite *rewrite)
{
    struct scanned map;
    scan_peek(&rewrite->scanner);
    const char *start = rewrite->scanner.at;
    if (scan_value(&rewrite->scanner, &map) != SCAN_OK) {
        rewrite->map_is_broken = true;
        return false;
    }
    struct text spelling = text_between(start, rewrite->scanner.at);
    buffer_append_text(&rewrite->out, text_between(rewrite->copied, start));
    json_write_string(&rewrite->out, spelling);
    /* So that jansson's line numbers stay those of the file. */
    for (size_t lines = count_line_ends(spelling); lines; lines--)
        buffer_append_byte(&rewrite->out, '\n');
    rewrite->copied = rewrite->scanner.at;
    return true;
}

/* Stops at a syntax error, which jansson then finds and describes. */
static bool quote_maps_at(struct map_rewrite *rewrite, const char *const *path)
{
    struct scanner *scanner = &rewrite->scanner;
    struct scanned name;
    struct scanned other;
    if (!*path)
        return quote_map(rewrite);
    if (!scan_take(scanner, '{'))
        return scan_value(scanner, &other) == SCAN_OK;
    enum scan_result result;
    for (bool first = true; (result = scan_member(scanner, first, &name)) == SCAN_OK;
         first = false) {
        bool on_path = strcmp(*path, ANY_NAME) == 0 || text_is(name.text, *path);
        if (on_path ? !quote_maps_at(rewrite, path + 1) : scan_value(scanner, &other) != SCAN_OK)
            return false;
    }
    return result == SCAN_END;
}

static json_t *load(struct text json, struct error *err)
{
    json_error_t problem;
    json_t *document = json_loadb(json.data, json.size, JSON_REJECT_DUPLICATES, &problem);
    if (document)
        return document;
    /* The text near the fault might be a password. */
    char *excerpt = strstr(problem.text, " near '");
    if (excerpt && json_error_code(&problem) != json_error_duplicate_key)
        *excerpt = '\0';
    error_format(err, ERROR_BAD_CONFIG, "line %d, column %d: %s", problem.line, problem.column,
                 problem.text);
    return NULL;
}

static json_t *parse(struct text json, const char *const *map_path, struct error *err)
{
    const char *end = json.data + json.size;
    json = text_without_bom(json);
    struct map_rewrite rewrite = {.scanner = scanner_over(json), .copied = json.data};
    quote_maps_at(&rewrite, map_path);
    buffer_append_text(&rewrite.out, text_between(rewrite.copied, end));

    json_t *document = NULL;
    if (rewrite.map_is_broken)
        error_format(err, ERROR_BAD_CONFIG, "line %zu, in `map`: %s",
                     1 + count_line_ends(text_between(json.data, rewrite.scanner.at)),
                     rewrite.scanner.problem);
    else if (rewrite.out.failed)
        (void)error_no_memory(err);
    else
        document = load(buffer_text(&rewrite.out), err);
    buffer_free(&rewrite.out);
    return document;
}

json_t *document_parse_config(struct text json, struct error *err)
{
    return parse(json, (const char *const[]){"tables", ANY_NAME, "map", NULL}, err);
}

json_t *document_parse_table(struct text json, struct error *err)
{
    return parse(json, (const char *const[]){"map", NULL}, err);
}
