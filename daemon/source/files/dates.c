#include "daemon/source/files/dates.h"

#include <ctype.h>

enum { FIRST_YEAR = 1970, LAST_YEAR = 2199 };

static bool starts_with_digit(struct text text)
{
    return text.size && isdigit((unsigned char)*text.data);
}

/* Takes off a number of up to `digits` digits, if it lies in the range. */
static bool take_number(struct text *rest, size_t digits, int least, int most)
{
    struct text left = *rest;
    int number = 0;
    for (; digits && starts_with_digit(left); digits--, left.size--)
        number = 10 * number + (*left.data++ - '0');
    if (number < least || number > most)
        return false;
    *rest = left;
    return true;
}

/* Reads on from `part`. A date that is not whole must end the text, but a time may follow one. */
static enum date_part read_date(struct text text, enum date_part part)
{
    static const struct date_field {
        size_t digits;
        int least;
        int most;
    } fields[] = {{4, FIRST_YEAR, LAST_YEAR}, {2, 1, 12}, {2, 1, 31}};
    do {
        const struct date_field *field = &fields[part++];
        if (!take_number(&text, field->digits, field->least, field->most))
            return DATE_NONE;
        text_take_any(&text, "-_.");
    } while (text.size && part < DATE_WHOLE);
    return part;
}

static struct text value_of(struct text name)
{
    const char *equals = memrchr(name.data, '=', name.size);
    return equals ? text_between(equals + 1, name.data + name.size) : name;
}

/* Below year=2026, month=3 goes on with the date, and bucket=3 does not. */
static bool names_next_part(struct text label, enum date_part above)
{
    static const char *const words[][4] = {
        [DATE_YEAR] = {"month", "m", "mm", "mo"}, [DATE_MONTH] = {"day", "d", "dd", "dy"}};
    const char *word = words[above][0];
    if (label.size > strlen(word))
        label = (struct text){label.data + label.size - strlen(word), strlen(word)};
    for (size_t i = 0; i < COUNT_OF(*words); i++) {
        if (text_equal_ignoring_case(label, text_of(words[above][i])))
            return true;
    }
    return false;
}

enum date_part folder_date_part(struct text name, enum date_part above)
{
    struct text value = value_of(name);
    enum date_part alone = read_date(value, DATE_NONE);
    if (above == DATE_NONE || alone > above)
        return alone;
    if (value.size < name.size && !names_next_part(text_between(name.data, value.data - 1), above))
        return DATE_NONE;
    /* The number of a shard, such as 101, is neither a month and a day, nor a day and an hour. */
    return value.size > 2 && isdigit((unsigned char)value.data[1]) &&
                   isdigit((unsigned char)value.data[2])
               ? DATE_NONE
               : read_date(value, above);
}

bool folder_mentions_date(struct text name)
{
    for (size_t at = 1; at + sizeof "YYYYMMDD" - 1 <= name.size; at++) {
        if (!isalnum((unsigned char)name.data[at - 1]) &&
            read_date((struct text){name.data + at, name.size - at}, DATE_NONE) == DATE_WHOLE)
            return true;
    }
    return false;
}

bool folder_is_numbered(struct text name)
{
    return starts_with_digit(value_of(name));
}
