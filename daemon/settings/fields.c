#include "daemon/settings/fields.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>
#include <sys/param.h>

#include "daemon/settings/units.h"
#include "daemon/source/options.h"
#include "daemon/source/url.h"

/* No message here repeats a text value: it might be a secret in the wrong place. */

const char *fields_absolute_path(const struct field_context *context, const char *path,
                                 struct error *err)
{
    const char *prefix = text_starts_with(text_of(path), "unix:") ? "unix:" : "";
    path = url_without_file_scheme(path + strlen(prefix));
    if (path[0] == '/' || strstr(path, "://"))
        return arena_printf(context->arena, err, "%s%s", prefix, path);
    while (text_starts_with(text_of(path), "./"))
        path += 1 + strspn(path + 1, "/");
    return arena_printf(context->arena, err, "%s%s/%s", prefix, context->base, path);
}

static bool read_text(unsigned traits, json_t *value, const char **text,
                      const struct field_context *context, struct error *err)
{
    if (traits & TRAIT_BARE && json_is_integer(value)) {
        *text =
            arena_printf(context->arena, err, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
        return *text != NULL;
    }
    const char *string = json_string_value(value);
    if (traits & TRAIT_BARE && json_is_boolean(value))
        string = json_is_true(value) ? "true" : "false";
    if (!string)
        return BAD_CONFIG(err, "expected text in quotes");
    if (!*string && traits & (TRAIT_POSITIVE | TRAIT_PATH))
        return BAD_CONFIG(err, "it cannot be empty");
    *text = traits & TRAIT_PATH ? fields_absolute_path(context, string, err)
                                : arena_printf(context->arena, err, "%s", string);
    return *text != NULL;
}

static bool read_amount(const struct config_field *field, json_t *value, uint64_t *amount,
                        struct error *err)
{
    const char *string = json_string_value(value);
    if (json_is_integer(value) && json_integer_value(value) >= 0)
        *amount = (uint64_t)json_integer_value(value);
    else if (field->type == FIELD_COUNT)
        return BAD_CONFIG(err, "expected a whole number, without quotes or a sign");
    else if (!string || !size_parse(string, amount))
        return BAD_CONFIG(err, "expected a size, such as \"64MiB\" or 4096");
    if (!*amount && field->traits & TRAIT_POSITIVE)
        return BAD_CONFIG(err, "it must be more than 0");
    if (field->greatest && *amount > field->greatest)
        return BAD_CONFIG(err, "it can be at most %" PRIu64, field->greatest);
    return true;
}

static bool read_duration(const struct config_field *field, json_t *value, int64_t *duration,
                          struct error *err)
{
    const char *string = json_string_value(value);
    const char *or_never = field->traits & TRAIT_NEVER ? ", or \"never\"" : "";
    if (string && *or_never && strcasecmp(string, "never") == 0)
        *duration = POLL_NEVER;
    else if ((json_is_integer(value) && !json_integer_value(value)) ||
             (string && strcmp(string, "0") == 0))
        *duration = 0;
    else if (!string || !duration_parse(string, duration))
        return BAD_CONFIG(err,
                          "expected a duration, such as \"250ms\", \"30s\", \"5m\", \"14d\" "
                          "or \"PT5M\"%s",
                          or_never);
    if (!*duration && field->traits & TRAIT_POSITIVE)
        return BAD_CONFIG(err, "it must be more than 0%s", or_never);
    return true;
}

static bool read_choice(const struct config_field *field, json_t *value, int *choice,
                        struct error *err)
{
    const char *string = json_string_value(value);
    for (*choice = 0; string && field->choices[*choice]; ++*choice)
        if (strcasecmp(string, field->choices[*choice]) == 0)
            return true;
    error_format(err, ERROR_BAD_CONFIG, "expected \"%s\"", field->choices[0]);
    for (const char *const *name = field->choices + 1; *name; name++)
        error_format(err, ERROR_BAD_CONFIG, "%s%s \"%s\"", err->message, name[1] ? "," : " or",
                     *name);
    return false;
}

static bool read_names(const struct config_field *field, json_t *value, struct name_list *list,
                       const struct field_context *context, struct error *err)
{
    if (!json_is_array(value) && !json_is_string(value))
        return BAD_CONFIG(err, "expected text in quotes, or a list of texts");
    size_t count = json_is_array(value) ? json_array_size(value) : 1;
    if (!count && field->traits & TRAIT_POSITIVE)
        return BAD_CONFIG(err, "it cannot be empty");
    const char **names = arena_allocate(context->arena, count * sizeof *names, err);
    if (!names)
        return false;
    for (size_t i = 0; i < count; i++) {
        json_t *name = json_is_array(value) ? json_array_get(value, i) : value;
        if (!read_text(field->traits, name, &names[i], context, err))
            return false;
    }
    *list = (struct name_list){names, count};
    return true;
}

static bool read_pairs(const struct config_field *field, json_t *object, struct pair_list *list,
                       const struct field_context *context, struct error *err)
{
    if (!json_is_object(object))
        return BAD_CONFIG(err, "expected an object of names and texts");
    struct string_pair *pair =
        arena_allocate(context->arena, json_object_size(object) * sizeof *pair, err);
    if (!pair)
        return false;
    *list = (struct pair_list){pair, json_object_size(object)};
    const char *name;
    json_t *value;
    json_object_foreach(object, name, value)
    {
        if (!(pair->name = arena_printf(context->arena, err, "%s", name)) ||
            !read_text(field->traits, value, &pair->value, context, err))
            return error_wrap(err, "%s", QUOTED(text_of(name)));
        pair++;
    }
    return true;
}

bool field_read(const struct config_field *field, json_t *value, void *member,
                const struct field_context *context, struct error *err)
{
    switch (field->type) {
    case FIELD_FLAG:
        *(bool *)member = json_is_true(value);
        return json_is_boolean(value) || BAD_CONFIG(err, "expected true or false, without quotes");
    case FIELD_COUNT:
    case FIELD_SIZE:
        return read_amount(field, value, member, err);
    case FIELD_DURATION:
        return read_duration(field, value, member, err);
    case FIELD_FRACTION:
        *(double *)member = json_number_value(value);
        return (json_is_number(value) && *(double *)member >= 0 && *(double *)member <= 1) ||
               BAD_CONFIG(err, "expected a number from 0 to 1");
    case FIELD_TEXT:
        return read_text(field->traits, value, member, context, err);
    case FIELD_CHOICE:
        return read_choice(field, value, member, err);
    case FIELD_NAMES:
        return read_names(field, value, member, context, err);
    case FIELD_PAIRS:
        return read_pairs(field, value, member, context, err);
    case FIELD_GROUP:
        return fields_read(field->group, value, member, context, err);
    case FIELD_OTHER:
        break;
    }
    return true;
}

enum { LONGEST_NAME = 48 };

/* Insertions, deletions, replacements and swaps of neighbours, ignoring letter case. */
static unsigned edit_distance(const char *a, const char *b)
{
    size_t rows = strnlen(a, LONGEST_NAME);
    size_t columns = strnlen(b, LONGEST_NAME);
    unsigned edits[LONGEST_NAME + 1][LONGEST_NAME + 1] = {0};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (!i || !j) {
                edits[i][j] = (unsigned)(i + j);
                continue;
            }
            unsigned replaced =
                edits[i - 1][j - 1] + (tolower((unsigned char)a[i - 1]) != b[j - 1]);
            edits[i][j] = MIN(replaced, MIN(edits[i - 1][j], edits[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                edits[i][j] = MIN(edits[i][j], edits[i - 2][j - 2] + 1);
        }
    }
    return edits[rows][columns];
}

static bool one_holds_other(const char *a, const char *b)
{
    return strcasestr(a, b) || strcasestr(b, a);
}

/* Small for a likely typing mistake: few edits apart, or one name inside the other. */
static unsigned name_distance(const char *typed, const char *known)
{
    /* "poll_interval" means "poll", however many edits apart they are. */
    enum { EDIT = LONGEST_NAME, CONTAINED = 2 * EDIT };
    unsigned edits = edit_distance(typed, known);
    if (one_holds_other(typed, known))
        return MIN(edits * EDIT, CONTAINED + edits);
    return edits * EDIT;
}

/* NULL if none is near enough to be what was meant. */
static const char *nearest_name(const struct config_field *fields, const char *typed)
{
    size_t most_edits = MIN(MAX(strlen(typed) / 3, 1), 3);
    const char *nearest = NULL;
    for (const struct config_field *field = fields; field->name; field++)
        if ((edit_distance(typed, field->name) <= most_edits ||
             one_holds_other(typed, field->name)) &&
            (!nearest || name_distance(typed, field->name) < name_distance(typed, nearest)))
            nearest = field->name;
    return nearest;
}

const struct config_field *fields_find(const struct config_field *fields, const char *name,
                                       struct error *err)
{
    for (const struct config_field *field = fields; field->name; field++)
        if (strcmp(field->name, name) == 0)
            return field;
    const char *nearest = nearest_name(fields, name);
    if (nearest)
        error_format(err, ERROR_BAD_CONFIG, "unknown setting %s; the nearest known one is \"%s\"",
                     QUOTED(text_of(name)), nearest);
    else
        error_format(err, ERROR_BAD_CONFIG,
                     "unknown setting %s; lookupd.json(5) lists the known ones",
                     QUOTED(text_of(name)));
    return NULL;
}

bool fields_read(const struct config_field *fields, json_t *object, void *target,
                 const struct field_context *context, struct error *err)
{
    if (!json_is_object(object))
        return BAD_CONFIG(err, "expected an object of settings");
    const char *name;
    json_t *value;
    json_object_foreach(object, name, value)
    {
        const struct config_field *field = fields_find(fields, name, err);
        if (!field)
            return false;
        if (context->confined && field->traits & TRAIT_PRIVILEGED)
            return error_set(err, ERROR_FORBIDDEN,
                             "`%s` may be set only in the config file, not over HTTP", name);
        if (!field_read(field, value, (char *)target + field->offset, context, err))
            return error_wrap(err, "%s", name);
    }
    return true;
}

/* Version ids and snapshots depend on how the next functions spell a value: never change that. */

static void spell_text(struct buffer *out, const char *text)
{
    if (text)
        buffer_printf(out, "%zu:%s", strlen(text), text);
}

static void spell(struct buffer *out, const struct config_field *field, const void *member)
{
    const struct name_list *names = member;
    const struct pair_list *pairs = member;
    buffer_clear(out);
    spell_text(out, field->name);
    switch (field->type) {
    case FIELD_FLAG:
        buffer_append_number(out, *(const bool *)member);
        break;
    case FIELD_COUNT:
    case FIELD_SIZE:
    case FIELD_DURATION:
        buffer_append_number(out, *(const uint64_t *)member);
        break;
    case FIELD_FRACTION:
        buffer_printf(out, "%.17g", *(const double *)member);
        break;
    case FIELD_TEXT:
        spell_text(out, *(const char *const *)member);
        break;
    case FIELD_CHOICE:
        spell_text(out, field->choices[*(const int *)member]);
        break;
    case FIELD_NAMES:
        for (size_t i = 0; i < names->count; i++)
            spell_text(out, names->names[i]);
        break;
    case FIELD_PAIRS:
        for (size_t i = 0; i < pairs->count; i++) {
            spell_text(out, pairs->pairs[i].name);
            spell_text(out, pairs->pairs[i].value);
        }
        break;
    case FIELD_GROUP:
    case FIELD_OTHER:
        break;
    }
}

bool fields_digest(const struct config_field *fields, unsigned trait, const void *values,
                   const void *defaults, struct digest *digest, struct error *err)
{
    struct buffer set = {0};
    struct buffer usual = {0};
    bool done = true;
    for (const struct config_field *field = fields; done && field->name; field++) {
        const void *value = (const char *)values + field->offset;
        const void *default_value = (const char *)defaults + field->offset;
        if (field->type == FIELD_GROUP) {
            done = fields_digest(field->group, trait, value, default_value, digest, err);
        } else if (!trait || field->traits & trait) {
            spell(&set, field, value);
            spell(&usual, field, default_value);
            done = (!set.failed && !usual.failed) || error_no_memory(err);
            if (!text_equal(buffer_text(&set), buffer_text(&usual)))
                digest_extend(digest, buffer_text(&set));
        }
    }
    buffer_free(&set);
    buffer_free(&usual);
    return done;
}
