#include "daemon/build/segments/parse/hints.h"

#include <ctype.h>

#include "proto/percent.h"

enum { SHORTEST_HASH = 16, LONGEST_COLUMN_NAME = 40 };

/* Parts of column names, as in user_id and segment_codes. Alone they might be data. */
#define QUALIFIERS                                                                                 \
    "user device person customer cookie phone mobile hashed lc lower seg audience list code "      \
    "codes name names"

static const char for_ids[] =
    "id ids uid uuid maid idfa gaid hash md5 sha1 sha2 sha256 hem email " QUALIFIERS;
static const char for_segments[] = "segs segids segment segments segmentid segmentids "
                                   "audiences audienceid audienceids " QUALIFIERS;

/* Likeliest first. */
static const char separators[] = "\t| ;,";

/* Without letter case, spaces and punctuation; empty if it is too long or not ASCII. */
static struct text simplify(char out[LONGEST_COLUMN_NAME], struct text name)
{
    size_t size = 0;
    for (size_t i = 0; i < name.size; i++) {
        unsigned char byte = (unsigned char)name.data[i];
        if (byte >= 0x80 || size == LONGEST_COLUMN_NAME)
            return TEXT("");
        if (isalnum(byte))
            out[size++] = (char)tolower(byte);
    }
    return (struct text){out, size};
}

/* Whether `name` is some of the words, one after another. */
static bool is_made_of(struct text name, const char *words)
{
    struct text rest = text_of(words);
    for (struct text word; text_split(&rest, ' ', &word);)
        if (word.size <= name.size && memcmp(name.data, word.data, word.size) == 0 &&
            (word.size == name.size ||
             is_made_of((struct text){name.data + word.size, name.size - word.size}, words)))
            return true;
    return false;
}

static bool is_column_name(struct text name, const char *words)
{
    char room[LONGEST_COLUMN_NAME];
    struct text simple = simplify(room, name);
    return is_made_of(simple, words) && !is_made_of(simple, QUALIFIERS);
}

static size_t leading_hex_digits(struct text text)
{
    size_t count = 0;
    while (count < text.size && hex_digit_value(text.data[count]) >= 0)
        count++;
    return count;
}

static bool has_digit(struct text text)
{
    for (size_t i = 0; i < text.size; i++)
        if (isdigit((unsigned char)text.data[i]))
            return true;
    return false;
}

bool hint_is_header(struct text id, struct text segments)
{
    if (is_column_name(id, for_ids))
        return !has_digit(segments) || (segments.size > 3 && !strncasecmp(segments.data, "seg", 3));
    return leading_hex_digits(id) < id.size && is_column_name(segments, for_segments);
}

bool hint_names_both_columns(struct text id, struct text segments)
{
    return is_column_name(id, for_ids) && is_column_name(segments, for_segments);
}

bool hint_is_null(struct text id, bool among_hashes)
{
    static const char *const words[] = {"null", "none", "nan", "n/a", "undefined"};
    for (size_t i = 0; among_hashes && i < COUNT_OF(words); i++)
        if (text_equal_ignoring_case(id, text_of(words[i])))
            return true;
    return text_is(id, "\\N");
}

char hint_separator(struct text line)
{
    for (const char *separator = separators; *separator; separator++)
        if (memchr(line.data, *separator, line.size))
            return *separator;
    return 0;
}

char hint_separator_in_id(struct text id)
{
    if (memchr(id.data, '\t', id.size))
        return '\t';
    size_t digits = leading_hex_digits(id);
    if (digits < SHORTEST_HASH || digits == id.size)
        return 0;
    return hint_separator((struct text){id.data + digits, 1});
}

char hint_separator_in_segment(struct text name)
{
    for (size_t i = 1; i + 1 < name.size; i++)
        if ((name.data[i] == '|' || name.data[i] == ';') && name.data[i + 1] != ' ')
            return name.data[i];
    char separator = hint_separator(name);
    for (size_t i = 0; i < name.size; i++)
        if (!isdigit((unsigned char)name.data[i]) && name.data[i] != separator &&
            name.data[i] != ' ')
            return 0;
    return separator;
}
