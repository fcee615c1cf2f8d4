#include "daemon/settings/variables.h"

#include <stdio.h>
#include <stdlib.h>

#include "daemon/base/redact.h"
#include "daemon/source/url.h"
#include "proto/percent.h"

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

enum { LONGEST_VARIABLE = 255 };

/*
 * A message may show a value in quotes, encoded or decoded. It shows a URL without its password and
 * query, so if the value is a whole URL or the end of one, the rest of it must be known too.
 */
static bool redact_spellings(const char *name, const char *value, struct error *err)
{
    const char *quoted = QUOTED(text_of(value));
    struct buffer encoded = {0};
    struct buffer decoded = {0};
    char *shown = url_without_secrets(value);
    struct text before_query = {shown, shown ? strcspn(shown, "?#") : 0};
    percent_append_encoded(&encoded, text_of(value), true);
    percent_append_decoded(&decoded, text_of(value), false);
    bool done = ((shown && !encoded.failed && !decoded.failed) || error_no_memory(err)) &&
                redact_add(name, text_of(value), err) && redact_add(name, text_of(shown), err) &&
                redact_add(name, (struct text){quoted + 1, strlen(quoted) - 2}, err) &&
                redact_add(name, before_query, err) &&
                redact_add(name, buffer_text(&encoded), err) &&
                redact_add(name, buffer_text(&decoded), err);
    free(shown);
    buffer_free(&encoded);
    buffer_free(&decoded);
    return done;
}

/* `*at` is just after a "${", and moves past its "}". */
static bool append_variable(struct buffer *out, const char **at, struct error *err)
{
    size_t size = strspn(*at, NAME_CHARACTERS);
    if (!size || size > LONGEST_VARIABLE || (*at)[size] != '}')
        return error_set(
            err, ERROR_BAD_CONFIG,
            "${ must be followed by a variable's name and }; write $${ for a plain ${");
    char name[LONGEST_VARIABLE + 1];
    snprintf(name, sizeof name, "%.*s", (int)size, *at);
    *at += size + 1;
    const char *value = getenv(name);
    if (!value)
        return error_set(
            err, ERROR_BAD_CONFIG,
            "the environment variable %s is not set; set it, or write $${ for a plain ${", name);
    buffer_append_string(out, value);
    return redact_spellings(name, value, err);
}

static bool expand_string(json_t *string, struct error *err)
{
    const char *at = json_string_value(string);
    if (!strstr(at, "${"))
        return true;
    struct buffer out = {0};
    bool done = true;
    for (const char *mark; done && (mark = strstr(at, "${"));) {
        bool is_escaped = mark > at && mark[-1] == '$';
        buffer_append_text(&out, text_between(at, mark));
        at = mark + strlen("${");
        if (is_escaped)
            buffer_append_byte(&out, '{');
        else
            done = append_variable(&out, &at, err);
    }
    buffer_append_string(&out, at);
    if (done && json_string_set_nocheck(string, buffer_string(&out)) != 0)
        done = error_no_memory(err);
    buffer_free(&out);
    return done;
}

bool variables_expand(json_t *value, struct error *err)
{
    if (json_is_string(value))
        return expand_string(value, err);
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!variables_expand(json_array_get(value, i), err))
            return false;
    for (void *member = json_object_iter(value); member;
         member = json_object_iter_next(value, member))
        if (!variables_expand(json_object_iter_value(member), err))
            return false;
    return true;
}
