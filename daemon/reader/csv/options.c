#include "daemon/reader/csv/options.h"

#include "daemon/reader/types.h"

static bool check_comment(const char *comment, struct error *err)
{
    if (strcmp(comment, "true") != 0 && !strpbrk(comment, "\r\n"))
        return true;
    return error_set(err, ERROR_BAD_CONFIG,
                     "`comment` is %s, but must be the text that starts a comment line, such as "
                     "\"#\", or false",
                     QUOTED(text_of(comment)));
}

bool text_options_check(const struct read_options *options, struct error *err)
{
    if (options->comment && !check_comment(options->comment, err))
        return false;
    if (options->escape == ESCAPE_BACKSLASH && options->delimiter &&
        strchr(options->delimiter, '\\'))
        return error_set(err, ERROR_BAD_CONFIG,
                         "`delimiter` cannot hold a backslash while `escape` is \"backslash\"");
    return column_types_check(options->types, err);
}
