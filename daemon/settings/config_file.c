#include "daemon/settings/config_file.h"

#include <stdarg.h>
#include <stdio.h>

#include "daemon/base/files.h"
#include "daemon/base/redact.h"
#include "daemon/settings/document.h"
#include "daemon/settings/variables.h"

enum { GREATEST_CONFIG = 64 << 20 };

const char *where_format(char out[ERROR_MESSAGE_SIZE], const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(out, ERROR_MESSAGE_SIZE, format, arguments);
    va_end(arguments);
    return out;
}

bool mistakes_add(struct mistakes *mistakes, const char *where, struct error *err)
{
    if (mistakes->count++ && mistakes->report_earlier)
        mistakes->report_earlier(mistakes->last);
    if (where)
        error_prepend(err, "%s", where);
    redact_error(err);
    *mistakes->last = *err;
    mistakes->last->code = ERROR_BAD_CONFIG;
    return false;
}

bool config_file_read_fields(const struct config_field *fields, json_t *object, void *target,
                             const struct field_context *context, const char *where,
                             struct mistakes *mistakes)
{
    struct error err;
    if (!json_is_object(object))
        return fields_read(fields, object, target, context, &err) ||
               mistakes_add(mistakes, where, &err);
    size_t before = mistakes->count;
    const char *name;
    json_t *value;
    json_object_foreach(object, name, value)
    {
        const struct config_field *field = fields_find(fields, name, &err);
        if (!field)
            mistakes_add(mistakes, where, &err);
        else if (field->type == FIELD_GROUP)
            config_file_read_fields(field->group, value, (char *)target + field->offset, context,
                                    WHERE("%s: %s", where, name), mistakes);
        else if (!(field->traits & TRAIT_VERBATIM || variables_expand(value, &err)) ||
                 !field_read(field, value, (char *)target + field->offset, context, &err))
            mistakes_add(mistakes, WHERE("%s: %s", where, name), &err);
    }
    return mistakes->count == before;
}

json_t *config_file_parse(const char *path, json_t *(*parse)(struct text, struct error *),
                          struct mistakes *mistakes)
{
    struct buffer contents = {0};
    struct error err;
    json_t *document = NULL;
    if (!file_read(path, GREATEST_CONFIG, &contents, &err))
        mistakes_add(mistakes, NULL, &err);
    else if (!document_blank_comments(&contents, &err) ||
             !(document = parse(buffer_text(&contents), &err)))
        mistakes_add(mistakes, path, &err);
    buffer_free(&contents);
    return document;
}
