#include "proto/query/options.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>

#include "proto/percent.h"
#include "proto/timestamp.h"

static const struct {
    const char *name;
    bool is_flag;
} known[] = {
#define X(constant, name, is_flag) {name, is_flag},
    OPTION_LIST(X)
#undef X
};

static const enum option exclusive[][2] = {
    {OPTION_COLUMN, OPTION_COLUMNS},     {OPTION_COLUMN, OPTION_WHOLE_ROWS},
    {OPTION_COLUMNS, OPTION_WHOLE_ROWS}, {OPTION_DEFAULT, OPTION_KEEP_MISSING},
    {OPTION_VERSION, OPTION_AS_OF},
};

static bool refuse_unknown(struct text name, unsigned allowed, struct error *err)
{
    struct buffer list = {0};
    for (enum option option = 0; option < OPTION_COUNT; option++) {
        if (allowed & TAKES(option))
            buffer_printf(&list, "%s%s", list.size ? ", " : "", known[option].name);
    }
    const char *names = allowed ? buffer_string(&list) : "none";
    error_format(err, ERROR_BAD_REQUEST, "unknown option %s; this route takes %s", QUOTED(name),
                 names ? names : "others");
    buffer_free(&list);
    return false;
}

/* The plus of a time zone offset is often left unescaped in a URL, and then decodes as a space. */
static void restore_plus(char *value, size_t size)
{
    const size_t offset_size = strlen("+02:00");
    if (size > offset_size && value[size - offset_size] == ' ' && value[size - 3] == ':' &&
        memchr(value, ':', size - offset_size))
        value[size - offset_size] = '+';
}

static bool parse_moment(struct text text, int64_t *moment, struct error *err)
{
    return timestamp_parse(text, moment) ||
           error_set(err, ERROR_BAD_REQUEST, "as_of is %s, not a time like 2024-07-07T10:00:00Z",
                     QUOTED(text));
}

static bool parse_count(enum option option, struct text value, uint64_t *count, struct error *err)
{
    errno = 0;
    *count = strtoull(value.data, NULL, 10);
    if (errno || !value.size || strspn(value.data, "0123456789") != value.size)
        return error_set(err, ERROR_BAD_REQUEST, "%s is %s, not a number of rows",
                         known[option].name, QUOTED(value));
    return true;
}

static bool take_value(struct query_options *options, enum option option, struct text encoded,
                       struct buffer *storage, struct error *err)
{
    size_t start = storage->size;
    if (!percent_append_decoded(storage, encoded, true))
        return error_set(err, ERROR_BAD_REQUEST, "%s holds a stray %%; write it as %%25",
                         known[option].name);
    struct text value = {storage->data + start, storage->size - start};
    buffer_append_byte(storage, '\0');

    if (known[option].is_flag) {
        if (strcasecmp(value.data, "false") == 0) {
            options->turned_off |= TAKES(option);
            return true;
        }
        if (strcasecmp(value.data, "true") != 0)
            return error_set(err, ERROR_BAD_REQUEST, "%s is %s, not true or false",
                             known[option].name, QUOTED(value));
    }
    options->given |= TAKES(option);
    options->values[option] = value;
    if (option == OPTION_AS_OF || option == OPTION_AT)
        restore_plus(storage->data + start, value.size);
    if (option == OPTION_AS_OF)
        return parse_moment(value, &options->as_of, err);
    if (option == OPTION_OFFSET)
        return parse_count(option, value, &options->offset, err);
    return option != OPTION_LIMIT || parse_count(option, value, &options->limit, err);
}

static enum option find_option(struct text name)
{
    enum option option = 0;
    while (option < OPTION_COUNT && !text_is(name, known[option].name))
        option++;
    return option;
}

static bool check_exclusive(const struct query_options *options, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(exclusive); i++) {
        if (option_given(options, exclusive[i][0]) && option_given(options, exclusive[i][1]))
            return error_set(err, ERROR_BAD_REQUEST, "give %s or %s, not both",
                             known[exclusive[i][0]].name, known[exclusive[i][1]].name);
    }
    return true;
}

bool options_parse(struct query_options *options, struct text encoded, unsigned allowed,
                   struct buffer *storage, struct error *err)
{
    options->given = options->turned_off = 0;
    if (!encoded.size)
        return true;

    unsigned seen = 0;
    for (struct text pair; text_split(&encoded, '&', &pair);) {
        if (!pair.size)
            continue;
        const char *end = pair.data + pair.size;
        const char *equals = memchr(pair.data, '=', pair.size);
        struct text name = text_between(pair.data, equals ? equals : end);
        enum option option = find_option(name);
        if (option == OPTION_COUNT || !(allowed & TAKES(option)))
            return refuse_unknown(name, allowed, err);
        if (seen & TAKES(option))
            return error_set(err, ERROR_BAD_REQUEST, "%s is given twice", known[option].name);
        seen |= TAKES(option);
        if (!take_value(options, option, text_between(equals ? equals + 1 : end, end), storage,
                        err))
            return false;
    }
    return check_exclusive(options, err);
}
