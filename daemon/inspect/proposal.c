#include "daemon/inspect/proposal.h"

#include <ctype.h>
#include <stdlib.h>

#include "daemon/inspect/likeness.h"

struct character_counts {
    size_t digits;
    size_t letters;
};

static struct character_counts count_characters(const char *text)
{
    struct character_counts counts = {0};
    for (; *text; text++) {
        counts.digits += isdigit((unsigned char)*text) != 0;
        counts.letters += isalpha((unsigned char)*text) || (signed char)*text < 0;
    }
    return counts;
}

static bool is_figure(const char *text)
{
    struct character_counts counts = count_characters(text);
    return counts.digits && !counts.letters;
}

/* A table with a column for each year or month has numbers for names. */
static bool has_series(struct name_list names)
{
    for (size_t i = 2; i < names.count; i++) {
        long year = strtol(names.names[i], NULL, 10);
        long step = year - strtol(names.names[i - 1], NULL, 10);
        if (is_figure(names.names[i]) && year > 1900 && year < 2200 && step >= 0 && step <= 10)
            return !is_figure(names.names[0]);
    }
    return false;
}

bool header_is_data(const struct survey *survey, struct name_list names)
{
    bool is_data = false;
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.names[i];
        const struct column_survey *column = survey_column(survey, text_of(name));
        const char *below = column && column->example ? column->example : NULL;
        if (*name && below && is_figure(below) && !count_characters(name).digits)
            return false;
        if (is_figure(name))
            is_data |= !below || is_figure(below);
        else if (below && strlen(below) == strlen(name))
            is_data |= count_characters(name).digits > 1 && count_characters(below).digits > 1;
    }
    return is_data && !has_series(names);
}

bool is_named_like_an_id(const struct column_survey *column)
{
    static const char *const endings[] = {"id", "key", "code", "sku"};
    struct text name = text_trim(text_of(column->name));
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        size_t size = strlen(endings[i]);
        if (name.size >= size && strncasecmp(name.data + name.size - size, endings[i], size) == 0)
            return true;
    }
    return false;
}

static unsigned key_likeness(const struct survey *survey, size_t number)
{
    const struct column_survey *column = &survey->columns[number];
    if (!text_trim(text_of(column->name)).size || !survey_could_be_key(survey, number))
        return 0;
    /* A list of networks that starts with them is about them, whatever ids it has. */
    unsigned hint = number == 0 && holds_networks(column) ? 2 : is_named_like_an_id(column);
    return (column->filled == survey->rows ? 4 : 1) + hint;
}

const struct column_survey *likeliest_key(const struct survey *survey)
{
    const struct column_survey *likeliest = NULL;
    unsigned best = 0;
    for (size_t i = 0; i < survey->column_count; i++) {
        if (key_likeness(survey, i) > best) {
            best = key_likeness(survey, i);
            likeliest = &survey->columns[i];
        }
    }
    return likeliest;
}

bool likeliest_key_pair(const struct survey *survey, const struct column_survey *pair[2])
{
    for (size_t second = 1; second < survey->column_count && second < PAIRED_COLUMNS; second++) {
        for (size_t first = 0; first < second; first++) {
            if (survey_could_be_key_pair(survey, first, second)) {
                pair[0] = &survey->columns[first];
                pair[1] = &survey->columns[second];
                return true;
            }
        }
    }
    return false;
}
