#include "daemon/reader/json/document.h"

#include "daemon/reader/json/path.h"
#include "daemon/reader/json/row.h"

enum { LONGEST_LIST = 4096 };

/* An array or object that is open. */
struct json_level {
    size_t path_size; /* of its own path */
    uint64_t objects; /* among an array's elements */
    char closer;
    bool is_empty;
    bool searched; /* the rows may be in it */
};

struct json_walk {
    struct json_document *document;
    struct input *input;
    struct input_window *window;
    struct input_window token; /* the window, within limits.row */
    struct scanner scanner;
    struct error *err;
};

/* As jq and JSONPath write it, too. */
static struct text wanted_path(const struct read_options *options)
{
    struct text path = text_of(options->rows_at);
    if (text_starts_with(path, "$.") || text_is(path, "$"))
        text_take_any(&path, "$");
    text_take_any(&path, ".");
    return path;
}

bool json_has_rows_inside(const struct read_options *options)
{
    return options->rows_at && (wanted_path(options).size || !*options->rows_at);
}

static bool is_told_where(const struct input *input)
{
    return input->options->rows_at && *input->options->rows_at;
}

static struct json_level *innermost(const struct json_document *document)
{
    return document->depth ? (struct json_level *)document->levels.data + document->depth - 1
                           : NULL;
}

static void list_path(struct buffer *list, struct text path)
{
    struct text rest = buffer_text(list);
    for (struct text listed; rest.size && text_split(&rest, '\0', &listed);)
        if (text_equal(listed, path))
            return;
    if (list->size > LONGEST_LIST)
        return;
    buffer_append_text(list, path);
    buffer_append_byte(list, '\0');
}

static struct text chosen_path(const struct json_document *document)
{
    return document->chosen.size ? text_of(document->chosen.data) : TEXT("");
}

static bool refuse_without_rows(const struct json_document *document, struct input *input,
                                struct error *err)
{
    char arrays[NAME_LIST_SIZE];
    char columns[NAME_LIST_SIZE];
    names_listed(&document->arrays, arrays);
    if (is_told_where(input) || document->chosen.size)
        return input_refuse(
            input, input->line, err, ERROR_BAD_DATA,
            "the document has no array at %s; set `rows_at` to where the rows are, "
            "or to \".\" if each document is one. Arrays of objects: %s",
            QUOTED(is_told_where(input) ? wanted_path(input->options) : chosen_path(document)),
            arrays);
    if (!document->arrays.size)
        return input_refuse_length(input, 1, err);
    return input_refuse(input, 1, err, ERROR_BAD_DATA,
                        "neither the document nor the objects in its arrays (%.200s) have the key "
                        "column %s; correct `key`, or set `rows_at` if the array may be empty. "
                        "The columns there are: %s",
                        arrays, QUOTED(text_of(input->options->key.names[0])),
                        names_listed(&input->columns_seen, columns));
}

/* What an empty `rows_at` asks for: the arrays of objects in place of columns, the largest first.
 */
static bool report_arrays(const struct json_document *document, struct input *input,
                          struct error *err)
{
    buffer_clear(&input->columns_seen);
    if (document->largest_size) {
        struct text rest = buffer_text(&document->arrays);
        list_path(&input->columns_seen, buffer_text(&document->largest));
        for (struct text path; rest.size && text_split(&rest, '\0', &path);)
            list_path(&input->columns_seen, path);
    }
    return input_refuse_keyless(input, 1, err);
}

static bool end_document(const struct json_document *document, struct input *input,
                         struct error *err)
{
    char rivals[NAME_LIST_SIZE];
    if (document->only_looks)
        return true;
    if (!input->options->key.count && !is_told_where(input))
        return report_arrays(document, input, err);
    if (document->chosen.size > chosen_path(document).size + 1)
        return input_refuse(input, input->line, err, ERROR_BAD_DATA,
                            "several arrays could be the rows; set `rows_at` to one of %s",
                            names_listed(&document->chosen, rivals));
    return document->has_rows || refuse_without_rows(document, input, err);
}

static enum parse_step consume(struct json_walk *walk, const char *end)
{
    input_advance(walk->input, walk->window, end);
    return STEP_ON;
}

static enum parse_step await_or_refuse(struct json_walk *walk, enum scan_result result)
{
    if (result == SCAN_INCOMPLETE)
        return input_await_row(walk->input, walk->window, &walk->token, walk->err);
    return step_if(json_refuse_malformed(walk->input, walk->window->at, &walk->scanner, walk->err));
}

static enum parse_step open_level(struct json_walk *walk, bool searched)
{
    struct json_document *document = walk->document;
    if (document->depth >= walk->input->limits->nesting) {
        walk->scanner.at = walk->window->at;
        walk->scanner.problem = scan_too_deep;
        return await_or_refuse(walk, SCAN_INVALID);
    }
    if (!region_reserve(&document->levels, ++document->depth * sizeof(struct json_level),
                        walk->err))
        return STEP_FAILED;
    *innermost(document) = (struct json_level){
        document->path.size, 0, *walk->window->at == '[' ? ']' : '}', true, searched};
    return consume(walk, walk->window->at + 1);
}

static enum parse_step close_level(struct json_walk *walk)
{
    struct json_document *document = walk->document;
    const struct json_level *level = innermost(document);
    if (level->closer == ']' && level->searched && level->is_empty)
        list_path(&document->arrays, buffer_text(&document->path));
    if (level->searched && level->objects > document->largest_size) {
        document->largest_size = level->objects;
        buffer_clear(&document->largest);
        buffer_append_text(&document->largest, buffer_text(&document->path));
    }
    consume(walk, walk->window->at + 1);
    return step_if(--document->depth || end_document(document, walk->input, walk->err));
}

static enum parse_step take_name(struct json_walk *walk)
{
    struct json_document *document = walk->document;
    struct input *input = walk->input;
    struct scanned name;
    enum scan_result result = scan_member(&walk->scanner, true, &name);
    if (result != SCAN_OK)
        return await_or_refuse(walk, result);
    if (document->path.size + name.text.size > input->limits->row)
        return step_if(input_refuse_length(input, input->line, walk->err));
    if (document->path.size)
        buffer_append_byte(&document->path, '.');
    scanned_append_text(&document->path, &name);
    document->after_name = true;
    struct text path = buffer_text(&document->path);
    if (document->depth == 1 && document->count == 1)
        input_note_column(input, path);
    if (is_told_where(input) || !input->options->key.count || !innermost(document)->searched ||
        !name_matches_loosely(path, text_of(input->options->key.names[0])))
        return consume(walk, walk->scanner.at);
    document->has_key = true;
    if (document->only_looks)
        return consume(walk, walk->scanner.at);
    return step_if(
        input_refuse(input, input->line, walk->err, ERROR_BAD_DATA,
                     "this object has the key column, so it could be a row; set `rows_at` to \".\" "
                     "if it is, or to the array that holds the rows: %s",
                     names_listed(document->chosen.size ? &document->chosen : &document->arrays,
                                  (char[NAME_LIST_SIZE]){0})));
}

static void note_names(struct input *input, struct text object)
{
    struct scanner scanner = scanner_over(object);
    struct scanned name;
    struct scanned value;
    scanner.at++;
    for (bool first = true;
         scan_member(&scanner, first, &name) == SCAN_OK && scan_value(&scanner, &value) == SCAN_OK;
         first = false)
        input_note_column(input, name.text);
}

static bool has_columns(struct text object, struct name_list names, const struct buffer *scratch)
{
    for (size_t i = 0; i < names.count; i++)
        if (!json_path_find(object, text_of(names.names[i]), &(struct scanned){0}, scratch))
            return false;
    return names.count > 0;
}

/* The walk stands at the first element that has the key. Those before it are rows without one. */
static enum parse_step enter_rows_midway(struct json_walk *walk)
{
    struct json_document *document = walk->document;
    for (uint64_t left = innermost(document)->objects; left; left--)
        if (!input_emit(walk->input, &(struct cell){0}, 0, walk->err))
            return STEP_FAILED;
    document->depth--;
    document->has_rows = true;
    document->rows_closer = ']';
    return STEP_ON;
}

/* An object in an array that may hold the rows. */
static enum parse_step take_candidate(struct json_walk *walk)
{
    struct json_document *document = walk->document;
    const struct read_options *options = walk->input->options;
    struct json_level *array = innermost(document);
    struct scanned object;
    struct buffer scratch;
    if (!array->objects)
        list_path(&document->arrays, buffer_text(&document->path));
    enum scan_result result = scan_value(&walk->scanner, &object);
    if (result == SCAN_INCOMPLETE && walk->token.end == walk->window->end)
        return STEP_WAIT;
    if (result != SCAN_OK)
        return open_level(walk, false);
    if (!input_scratch(walk->input, object.text.size, &scratch, walk->err))
        return STEP_FAILED;
    if (!array->objects)
        note_names(walk->input, object.text);
    if (has_columns(object.text, options->key, &scratch)) {
        bool is_first = !document->chosen.size;
        list_path(&document->chosen, buffer_text(&document->path));
        document->rows_have_value |=
            !options->value ||
            has_columns(object.text, (struct name_list){&options->value, 1}, &scratch);
        if (is_first && !document->only_looks)
            return enter_rows_midway(walk);
        array->searched = false;
    }
    array->objects++;
    return consume(walk, walk->scanner.at);
}

static bool is_at_rows(const struct json_walk *walk)
{
    const struct json_document *document = walk->document;
    char opener = *walk->window->at;
    if (document->only_looks || (opener != '[' && (opener != '{' || !document->takes_object)))
        return false;
    if (is_told_where(walk->input))
        return text_equal(buffer_text(&document->path), wanted_path(walk->input->options));
    return document->chosen.size && text_equal(buffer_text(&document->path), chosen_path(document));
}

static enum parse_step take_value(struct json_walk *walk)
{
    struct json_document *document = walk->document;
    struct json_level *level = innermost(document);
    char opener = *walk->window->at;
    bool searched = !level || level->searched;
    bool in_array = level && level->closer == ']';
    if (level)
        level->is_empty = false;
    if (level && searched && is_at_rows(walk)) {
        document->has_rows = true;
        document->rows_closer = opener == '[' ? ']' : '}';
        return consume(walk, walk->window->at + 1);
    }
    /* Only `rows_at` leads through arrays, as into each page of an array of pages. */
    if (searched && in_array && !is_told_where(walk->input)) {
        if (opener == '{')
            return take_candidate(walk);
        searched = false;
    }
    if (searched && in_array && opener == '{' && !level->objects++ && document->path.size)
        list_path(&document->arrays, buffer_text(&document->path));
    bool nested = opener == '[' || opener == '{';
    if (nested && searched)
        return open_level(walk, true);
    struct scanned value;
    enum scan_result result = scan_value(&walk->scanner, &value);
    if (result == SCAN_OK)
        return consume(walk, walk->scanner.at);
    return nested ? open_level(walk, false) : await_or_refuse(walk, result);
}

static enum parse_step take_token(struct json_walk *walk)
{
    struct json_document *document = walk->document;
    const struct json_level *level = innermost(document);
    if (!document->after_name)
        document->path.size = level ? level->path_size : 0;
    if (!level && *walk->window->at != '{' && *walk->window->at != '[') {
        walk->scanner.problem = "expected a JSON document (for CSV or TSV, set `format`)";
        return await_or_refuse(walk, SCAN_INVALID);
    }
    if (!level) {
        document->count++;
        document->has_rows = false;
    } else if (!document->after_name && *walk->window->at == level->closer) {
        return close_level(walk);
    } else if (!document->after_name && level->closer == '}') {
        return take_name(walk);
    }
    enum parse_step step = take_value(walk);
    document->after_name &= step == STEP_WAIT;
    return step;
}

enum parse_step json_document_step(struct json_document *document, struct input *input,
                                   struct input_window *window, struct error *err)
{
    struct json_walk walk = {document, input, window, window_clamp(window, input->limits->row),
                             .err = err};
    walk.scanner = json_row_scanner(input, &walk.token);
    walk.scanner.max_nesting -= walk.scanner.max_nesting > document->depth
                                    ? (unsigned)document->depth
                                    : walk.scanner.max_nesting;
    enum parse_step step = take_token(&walk);
    if (document->path.failed || document->chosen.failed || document->arrays.failed ||
        document->largest.failed)
        return step_if(error_no_memory(err));
    return step;
}

bool json_document_finish(const struct json_document *document, struct input *input,
                          struct error *err)
{
    return !document->depth || json_refuse_unclosed(input, innermost(document)->closer, err);
}

bool json_document_check_lone_row(const struct json_document *document, struct input *input,
                                  struct error *err)
{
    char arrays[NAME_LIST_SIZE];
    if (!document->has_key)
        return !document->arrays.size || refuse_without_rows(document, input, err);
    return !document->rows_have_value ||
           input_refuse(input, 1, err, ERROR_BAD_DATA,
                        "the file's one object could be a row, or hold the rows in %s; set "
                        "`rows_at` to that, or to \".\" if it is a row",
                        names_listed(&document->chosen, arrays));
}

void json_document_free(struct json_document *document)
{
    region_free(&document->levels);
    buffer_free(&document->path);
    buffer_free(&document->chosen);
    buffer_free(&document->arrays);
    buffer_free(&document->largest);
    *document = (struct json_document){0};
}
