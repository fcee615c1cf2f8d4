#include "daemon/reader/csv/detect.h"

#include <ctype.h>

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

static bool consists_of(struct text text, const char *bytes)
{
    bool any = text.size > 0;
    while (text_take_any(&text, bytes))
        continue;
    return any && !text.size;
}

static const char *find_part(const char *at, const char *end, struct text part)
{
    return part.size == 1 ? memchr(at, *part.data, (size_t)(end - at))
                          : memmem(at, (size_t)(end - at), part.data, part.size);
}

static size_t occurrences(struct text text, struct text part)
{
    size_t count = 0;
    for (const char *at = text.data; (at = find_part(at, text.data + text.size, part));
         at += part.size)
        count++;
    return count;
}

/* Whether it is among the words of `list`, each of which has a space before and after it. */
static bool is_listed(struct text word, const char *list)
{
    char spaced[32] = " ";
    if (!word.size || word.size + 3 > sizeof spaced)
        return false;
    for (size_t i = 0; i < word.size; i++)
        spaced[i + 1] = (char)tolower((unsigned char)word.data[i]);
    spaced[word.size + 1] = ' ';
    return memmem(list, strlen(list), spaced, word.size + 2);
}

/* Takes the next run of letters or of digits off `rest`. Empty at the end. */
static struct text take_word(struct text *rest)
{
    const char *at = rest->data;
    const char *end = at + rest->size;
    while (at < end && !isalnum((unsigned char)*at) && (signed char)*at >= 0)
        at++;
    const char *start = at;
    while (at < end &&
           (is_digit(*start) ? is_digit(*at) : isalpha((unsigned char)*at) || (signed char)*at < 0))
        at++;
    *rest = text_between(at, end);
    return text_between(start, at);
}

bool looks_like_remark(struct text line)
{
    return text_starts_with(line, "# ");
}

bool looks_like_comment(struct text line, bool among_hash_keys)
{
    return text_take_any(&line, "#") &&
           (!among_hash_keys || !line.size || text_take_any(&line, " #"));
}

bool looks_like_border(struct text line)
{
    return line.size >= 3 && consists_of(line, "-=+|: ") &&
           (memmem(line.data, line.size, "--", 2) || memmem(line.data, line.size, "==", 2));
}

bool looks_like_ruler(const struct csv_row *row, const struct csv_columns *columns)
{
    bool long_enough = false;
    for (size_t i = 0; i < columns->needed; i++) {
        size_t name = columns->names[i].size;
        if (!name)
            continue;
        /* A dash or two also stand for a missing value. */
        if (i >= row->count || row->fields[i].quoted || !consists_of(row->fields[i].text, "-=:") ||
            row->fields[i].text.size < (name < 3 ? name : 3))
            return false;
        long_enough |= row->fields[i].text.size > 1 || columns->named > 1;
    }
    return long_enough;
}

bool looks_like_row_count(struct text line, uint64_t *count)
{
    static const char nouns[] = " row rows record records rowcount ";
    static const char others[] = " s total count number of in set sec seconds time taken affected "
                                 "selected returned fetched exported copied ";
    bool has_noun = false;
    bool has_number = false;
    for (struct text word; (word = take_word(&line)).size;) {
        if (is_listed(word, nouns)) {
            has_noun = true;
        } else if (!is_digit(*word.data)) {
            if (!is_listed(word, others))
                return false;
        } else if (!has_number) {
            has_number = true;
            *count = 0;
            for (size_t i = 0; i < word.size; i++)
                *count = *count * 10 + (uint64_t)(word.data[i] - '0');
        }
    }
    return has_noun && has_number;
}

enum type_family { NO_TYPE, TEXTUAL_TYPE, NUMERIC_TYPE };

static enum type_family type_family_of(struct text cell)
{
    static const char numeric[] =
        " int uint integer bigint smallint tinyint long short serial float double real decimal "
        "numeric number date datetime time timestamp timestamptz ";
    static const char textual[] =
        " string fixedstring str text utf char character varchar nvarchar nchar uuid bool boolean "
        "object category enum json jsonb binary bytes array map tuple struct nullable "
        "lowcardinality ipv ";
    static const char qualifiers[] =
        " varying precision unsigned with without time zone ntz tz ns ";
    const char *end = cell.data;
    while (end < cell.data + cell.size && !strchr("(<[", *end))
        end++;
    if (!cell.size || !isalpha((unsigned char)*cell.data) ||
        (end < cell.data + cell.size && !strchr(")>]", cell.data[cell.size - 1])))
        return NO_TYPE;
    struct text rest = text_between(cell.data, end);
    struct text name = take_word(&rest);
    for (struct text word; (word = take_word(&rest)).size;) {
        bool is_width =
            word.data == name.data + name.size && is_listed(word, " 2 4 6 8 16 32 64 128 256 ");
        if (!is_width && !is_listed(word, qualifiers))
            return NO_TYPE;
    }
    return is_listed(name, numeric)   ? NUMERIC_TYPE
           : is_listed(name, textual) ? TEXTUAL_TYPE
                                      : NO_TYPE;
}

bool looks_like_types(const struct csv_row *row, const struct csv_columns *columns)
{
    for (size_t i = 0; i < columns->needed; i++)
        if (columns->names[i].size && (i >= row->count || !type_family_of(row->fields[i].text)))
            return false;
    return columns->named > 0;
}

static bool could_be_numeric(struct text cell)
{
    while (text_take_any(&cell, "+-.$"))
        continue;
    return !cell.size || is_digit(*cell.data) || is_listed(cell, " \\n null na n/a nan none inf ");
}

bool types_describe(const struct csv_row *types, const struct csv_row *next,
                    const struct csv_columns *columns)
{
    bool only_words = true; /* "date" and "text" are English, while "UInt32" is not */
    for (size_t i = 0; i < columns->needed; i++) {
        if (!columns->names[i].size)
            continue;
        struct text type = types->fields[i].text;
        struct text cell = next && i < next->count ? next->fields[i].text : TEXT("");
        if (type_family_of(type) == NUMERIC_TYPE && !could_be_numeric(cell))
            return false;
        only_words &= isalpha((unsigned char)type.data[type.size - 1]) != 0;
    }
    /* A table that maps one system's types to another's has them in every row. */
    if (next && looks_like_types(next, columns))
        return false;
    return !only_words || (next && columns->named > 1);
}

/* The cell at this place if quotes are text. */
static struct text cell_of_line(struct text line, struct text delimiter, size_t place)
{
    const char *end = line.data + line.size;
    for (const char *at = line.data;; place--) {
        const char *stop = find_part(at, end, delimiter);
        if (!place || !stop)
            return text_trim(text_between(at, stop ? stop : end));
        at = stop + delimiter.size;
    }
}

static bool has_prose_spacing(struct text line, struct text delimiter)
{
    const char *found = find_part(line.data, line.data + line.size, delimiter);
    return found && found + delimiter.size < line.data + line.size && found[delimiter.size] == ' ';
}

/* An address has commas too, so the line must also be typed and keyed like the first. */
static bool resembles(struct text line, struct text first, bool alone,
                      const struct csv_columns *columns, struct text delimiter)
{
    if (csv_is_tabular(delimiter) && columns->width > 1)
        return true;
    if (has_prose_spacing(line, delimiter) && !has_prose_spacing(first, delimiter))
        return false;
    size_t place = 0;
    for (size_t i = columns->mapping_count; i--;)
        place = columns->mappings[i].is_key ? columns->mappings[i].field : place;
    struct text key = cell_of_line(line, delimiter, place);
    struct text first_key = cell_of_line(first, delimiter, place);
    bool numeric = consists_of(key, "0123456789");
    if (numeric != consists_of(first_key, "0123456789"))
        return false;
    return !alone || (columns->width > 1 && (numeric || key.size == first_key.size));
}

bool looks_like_swallowed_rows(const struct csv_row *row, struct text written,
                               const struct csv_columns *columns, struct text delimiter)
{
    const char *end = written.data + written.size;
    struct text first = text_between(written.data, find_line_break(written.data, end));
    /* Excel and others end rows with CRLF, and the lines within a cell with LF. */
    if (first.data[first.size] == '\n' && row->ending == '\r')
        return false;
    uint64_t lines = 0;
    uint64_t like_rows = 0;
    for (const char *at = first.data + first.size; at < end;) {
        struct text line = text_between(at + 1, find_line_break(at + 1, end));
        size_t cells = occurrences(line, delimiter) + 1;
        lines += line.size > 0;
        like_rows += line.size && cells >= columns->needed && cells <= columns->width &&
                     resembles(line, first, row->line_breaks == 1, columns, delimiter);
        at = line.data + line.size;
    }
    /* Any further quote shows a writer that quotes. */
    return 2 * like_rows > lines && occurrences(written, TEXT("\"")) == 2 &&
           occurrences(first, delimiter) + 1 >= columns->needed;
}

static void note_cell(struct backslash_evidence *evidence, struct text cell, uint64_t line)
{
    if (text_is(cell, "\\N")) {
        evidence->null_line = evidence->null_line ?: line;
        return;
    }
    const char *end = cell.data + cell.size;
    for (const char *at = cell.data; at < end && (at = memchr(at, '\\', (size_t)(end - at)));
         at += 2) {
        if (at + 1 < end && at[1] == '\\')
            evidence->doubled_line = evidence->doubled_line ?: line;
        else if (at + 1 == end || (at[1] && strchr("bfnrtv0'", at[1])))
            evidence->other_escapes = true;
        else
            evidence->plain = true;
        if (at + 1 == end)
            break;
    }
}

void backslashes_note(struct backslash_evidence *evidence, const struct csv_row *row, uint64_t line)
{
    for (size_t i = 0; i < csv_stored_fields(row) && !evidence->plain; i++)
        if (row->fields[i].kind == CELL_TEXT && !row->fields[i].quoted)
            note_cell(evidence, row->fields[i].text, line);
}

uint64_t backslashes_in_doubt(const struct backslash_evidence *evidence,
                              const struct read_options *options)
{
    bool null_is_declared = false;
    for (size_t i = 0; i < options->null_values.count; i++)
        null_is_declared |= strcmp(options->null_values.names[i], "\\N") == 0;
    if (evidence->plain)
        return 0;
    if (evidence->doubled_line)
        return evidence->doubled_line;
    return null_is_declared && !evidence->other_escapes ? 0 : evidence->null_line;
}

size_t cells_ending_in_backslash(const struct csv_row *row)
{
    size_t count = 0;
    for (const struct csv_field *field = row->fields; field < row->fields + csv_stored_fields(row);
         field++)
        count += field->kind == CELL_TEXT && !field->quoted &&
                 field->text.data[field->text.size - 1] == '\\';
    return count;
}

bool shows_quoting(const struct csv_row *row)
{
    for (size_t i = 0; i < csv_stored_fields(row); i++) {
        struct text cell = row->fields[i].text;
        for (size_t at = 1; at + 1 < cell.size && *cell.data == '"'; at++)
            if (cell.data[at] == '\\' && cell.data[++at] == '"')
                return true;
    }
    return false;
}
