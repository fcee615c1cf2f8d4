/*
 * Rows of a file nearly always have the same members in the same order. So the prefix of each
 * value in the last row, such as `, "name": `, is kept with its column, and one vector comparison
 * with it replaces scanning, checking and looking up the name.
 *
 * A row that matches throughout and needs no decoding is ready when its brace closes. Any other is
 * finished in a second pass, so that the sink never gets the column names of a malformed row.
 */
#include "daemon/reader/json/row.h"

#include <stdlib.h>

#include "proto/vector.h"

enum { PREFIX_SIZE = 3 * VECTOR_SIZE };

struct json_member {
    char prefix[PREFIX_SIZE];
    uint32_t prefix_size; /* 0 if it is too long to keep */
    uint32_t prefix_breaks;
    uint32_t column;
    bool resolved;       /* `column` is known; until then `name` is */
    struct scanned name; /* only within the row that brought it */
};

/* What is left for the second pass. Until then, an undecoded cell holds its text as written. */
struct json_second_pass {
    bool only_predicted; /* set beforehand, to stop at the first new name */
    bool new_names;
    bool undecoded_cells;
    bool loose_cells; /* among those: an array or object that is not yet strict JSON */
};

static inline bool prefix_matches(const struct json_member *member, const char *at, const char *end)
{
    size_t size = member->prefix_size;
    if (size - 1 < VECTOR_SIZE && end - at > VECTOR_SIZE) {
        unsigned different = ~vector_mask(vector_load(at) == vector_load(member->prefix));
        return (size_t)__builtin_ctz(different) >= size;
    }
    return size && (size_t)(end - at) > size && memcmp(at, member->prefix, size) == 0;
}

static bool make_room(struct json_row *row, size_t index, struct error *err)
{
    if (index >= row->input->limits->columns)
        return input_refuse_width(row->input, row->input->line, err);
    if (index + 1 < row->capacity)
        return true;
    size_t capacity = 2 * index + 8;
    struct cell *cells = realloc(row->cells, capacity * sizeof *cells);
    if (!cells)
        return error_no_memory(err);
    row->cells = cells;
    struct json_member *members = realloc(row->members, capacity * sizeof *members);
    if (!members)
        return error_no_memory(err);
    row->members = members;
    row->capacity = capacity;
    return true;
}

static void learn_member(struct json_member *member, struct text prefix, const struct scanned *name)
{
    *member =
        (struct json_member){.name = *name, .prefix_breaks = (uint32_t)count_line_breaks(prefix)};
    if (prefix.size <= PREFIX_SIZE) {
        memcpy(member->prefix, prefix.data, prefix.size);
        member->prefix_size = (uint32_t)prefix.size;
    }
}

static enum scan_result read_any_value(struct json_row *row, struct scanner *scanner,
                                       struct cell *cell, struct json_second_pass *todo)
{
    const char *start = scanner->at;
    struct scanned value;
    scanner->saw_loose = false;
    enum scan_result result = scan_value(scanner, &value);
    if (result != SCAN_OK)
        return result;
    cell->text = value.text;
    cell->kind = json_cell_kind(&value);
    bool nested = value.kind == SCAN_ARRAY || value.kind == SCAN_OBJECT;
    todo->loose_cells |= nested && scanner->saw_loose;
    todo->undecoded_cells |= todo->loose_cells || value.escaped;
    if (scanner->saw_loose)
        row->line_breaks += count_line_breaks(text_between(start, scanner->at));
    return SCAN_OK;
}

/* At least one byte is left. */
static inline enum scan_result read_value(struct json_row *row, struct scanner *scanner,
                                          struct cell *cell, struct json_second_pass *todo)
{
    const char *at = scanner->at;
    if (*at == '"') {
        const char *stop = skip_plain_ascii(at + 1, scanner->end);
        if (stop < scanner->end && *stop == '"') {
            cell->text = text_between(at + 1, stop);
            cell->kind = CELL_PLAIN;
            scanner->at = stop + 1;
            return SCAN_OK;
        }
    }
    return read_any_value(row, scanner, cell, todo);
}

static enum json_row_result result_of(enum scan_result result)
{
    return result == SCAN_INCOMPLETE ? JSON_ROW_INCOMPLETE
           : result == SCAN_INVALID  ? JSON_ROW_INVALID
                                     : JSON_ROW_READ;
}

/* Scans up to the value of a member that was not predicted, or past the closing brace. */
static enum json_row_result read_prefix(struct json_row *row, struct scanner *scanner, size_t index,
                                        bool *closed, struct error *err)
{
    const char *start = scanner->at;
    struct scanned name;
    enum scan_result result = scan_member(scanner, index == 0, &name);
    *closed = result == SCAN_END;
    if (*closed)
        row->line_breaks += count_line_breaks(text_between(start, scanner->at));
    if (result != SCAN_OK)
        return result_of(result);
    if (scanner->at == scanner->end)
        return result_of(scan_value(scanner, &name));
    scanner->at += *scanner->at == ' ' && scanner->at + 1 < scanner->end;
    if (!make_room(row, index, err))
        return JSON_ROW_FAILED;
    learn_member(&row->members[index], text_between(start, scanner->at), &name);
    return JSON_ROW_READ;
}

/* The fast path: reads members while they are predicted, wanted, and plain text or digits. */
static inline size_t read_plain_members(struct json_row *row, struct scanner *scanner)
{
    const char *at = scanner->at;
    const char *end = scanner->end;
    const struct json_member *member = row->members;
    struct cell *cell = row->cells;
    uint64_t line_breaks = 0;
    size_t count = 0;
    for (size_t predicted = row->predicted; count < predicted; count++, member++, cell++) {
        if (!prefix_matches(member, at, end) || member->column == COLUMN_IGNORED)
            break;
        const char *start = at + member->prefix_size;
        const char *stop;
        if (*start == '"') {
            stop = skip_plain_ascii(start + 1, end);
            if (stop == end || *stop != '"')
                break;
            *cell = (struct cell){text_between(start + 1, stop++), member->column, CELL_PLAIN};
        } else {
            stop = scan_past_digits(start, end);
            if (stop == start || stop == end || (*stop != ',' && *stop != '}'))
                break;
            *cell = (struct cell){text_between(start, stop), member->column, CELL_NUMBER};
        }
        line_breaks += member->prefix_breaks;
        at = stop;
    }
    scanner->at = at;
    row->line_breaks = line_breaks;
    return count;
}

static enum json_row_result read_members(struct json_row *row, struct scanner *scanner,
                                         struct json_second_pass *todo, struct error *err)
{
    for (size_t i = row->count;; i++) {
        bool closed = scanner->at < scanner->end && *scanner->at == '}';
        if (closed) {
            scanner->at++;
        } else if (i < row->predicted &&
                   prefix_matches(&row->members[i], scanner->at, scanner->end)) {
            scanner->at += row->members[i].prefix_size;
        } else if (todo->only_predicted) {
            return JSON_ROW_INCOMPLETE;
        } else {
            enum json_row_result result = read_prefix(row, scanner, i, &closed, err);
            todo->new_names |= !closed;
            if (result != JSON_ROW_READ)
                return result;
        }
        if (closed) {
            row->count = i;
            return JSON_ROW_READ;
        }
        row->line_breaks += row->members[i].prefix_breaks;
        row->cells[i].column = row->members[i].column;
        todo->undecoded_cells |= row->members[i].column == COLUMN_IGNORED;
        enum scan_result result = read_value(row, scanner, &row->cells[i], todo);
        if (result != SCAN_OK)
            return result_of(result);
    }
}

static bool resolve_names(struct json_row *row, struct buffer scratch, struct error *err)
{
    for (size_t i = 0; i < row->count; i++) {
        struct json_member *member = &row->members[i];
        if (member->resolved)
            continue;
        struct text name = scanned_text(&member->name, &scratch);
        if (!column_cache_find(&row->columns, row->input->sink, name, &member->column, err))
            return false;
        member->resolved = true;
    }
    return true;
}

static void decode_cells(struct json_row *row, bool has_loose, struct buffer *scratch)
{
    size_t kept = 0;
    for (size_t i = 0; i < row->count; i++) {
        struct cell cell = row->cells[i];
        cell.column = row->members[i].column;
        if (cell.column == COLUMN_IGNORED)
            continue;
        if (cell.kind == CELL_TEXT)
            cell = json_cell(&(struct scanned){SCAN_STRING, true, cell.text}, cell.column, scratch);
        else if (has_loose && cell.kind == CELL_JSON &&
                 (*cell.text.data == '[' || *cell.text.data == '{'))
            cell = json_cell(&(struct scanned){SCAN_ARRAY, false, cell.text}, cell.column, scratch);
        row->cells[kept++] = cell;
    }
    row->count = kept;
}

/* Scans the row again for the name, since a predicted member does not keep its own. */
static bool refuse_conflict(struct json_row *row, struct scanner again, uint32_t column,
                            struct error *err)
{
    struct scanned name = {.text = TEXT("")};
    struct scanned value;
    for (size_t i = 0; scan_member(&again, i == 0, &name) == SCAN_OK; i++) {
        if (row->members[i].column == column || scan_value(&again, &value) != SCAN_OK)
            break;
    }
    return input_refuse(row->input, row->input->line, err, ERROR_BAD_ROW,
                        "the object has %s twice, with different values; keep one",
                        QUOTED(name.text));
}

static bool finish_row(struct json_row *row, const struct scanner *whole,
                       struct json_second_pass todo, struct error *err)
{
    struct buffer scratch;
    if (!input_scratch(row->input, 2 * (size_t)(whole->end - whole->at), &scratch, err))
        return false;
    if (!todo.new_names) {
        decode_cells(row, todo.loose_cells, &scratch);
        return true;
    }
    if (!resolve_names(row, scratch, err))
        return false;
    size_t members = row->count;
    decode_cells(row, todo.loose_cells, &scratch);
    size_t with_repeats = row->count;
    uint32_t conflict;
    if (!input_drop_repeats(row->input, row->cells, &row->count, &conflict, err))
        return false;
    /* A row that repeats a column predicts nothing, so predicted rows need no check for repeats. */
    row->predicted = row->count == with_repeats ? members : 0;
    return conflict == COLUMN_IGNORED || refuse_conflict(row, *whole, conflict, err);
}

static __attribute__((noinline)) enum json_row_result
read_rest(struct json_row *row, struct scanner *scanner, const char *start, struct error *err)
{
    struct json_second_pass todo = {0};
    enum json_row_result result = read_members(row, scanner, &todo, err);
    if (todo.new_names)
        row->predicted = 0;
    if (result != JSON_ROW_READ || !(todo.new_names || todo.undecoded_cells))
        return result;
    struct scanner whole = {.at = start, .end = scanner->at, .max_nesting = scanner->max_nesting};
    return finish_row(row, &whole, todo, err) ? JSON_ROW_READ : JSON_ROW_FAILED;
}

enum json_row_result json_row_read(struct json_row *row, struct scanner *scanner, struct error *err)
{
    if (!row->capacity && !make_room(row, 0, err))
        return JSON_ROW_FAILED;
    const char *start = ++scanner->at;
    row->count = read_plain_members(row, scanner);
    if (scanner->at == scanner->end || *scanner->at != '}')
        return read_rest(row, scanner, start, err);
    scanner->at++;
    return JSON_ROW_READ;
}

bool json_row_read_predicted(struct json_row *row, struct scanner *scanner, struct buffer *scratch)
{
    const char *start = ++scanner->at;
    row->count = read_plain_members(row, scanner);
    if (row->count == row->predicted && scanner->at < scanner->end && *scanner->at == '}') {
        scanner->at++;
        return true;
    }
    struct json_second_pass todo = {.only_predicted = true};
    if (read_members(row, scanner, &todo, NULL) != JSON_ROW_READ || row->count < row->predicted)
        return false;
    if (todo.undecoded_cells) {
        if (2 * (size_t)(scanner->at - start) + BATCH_PADDING >= scratch->capacity - scratch->size)
            return false;
        decode_cells(row, todo.loose_cells, scratch);
    }
    return true;
}

void json_row_free(struct json_row *row)
{
    free(row->cells);
    free(row->members);
    column_cache_free(&row->columns);
}
