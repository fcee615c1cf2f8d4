#include "daemon/inspect/arguments.h"

#include "daemon/base/files.h"
#include "daemon/settings/document.h"
#include "daemon/settings/known.h"

enum { GREATEST_SETTINGS = 64 << 20 };

const char inspect_help[] =
    "Usage: lookupd inspect [OPTION]... SOURCE\n"
    "\n"
    "Reads a file, a folder, a URL or, for \"-\", standard input as the daemon would. Prints its\n"
    "format, rows and columns, the columns that could be its key, and a config that loads it.\n"
    "\n"
    "Every table setting of lookupd.json(5) is an option, with - or _ in its name:\n"
    "      --encoding NAME      text, a number or a duration is given as it is\n"
    "      --header A,B,...     a list has commas, or is a JSON array\n"
    "      --types A=number,... an object has NAME=VALUE pairs, or is a JSON object\n"
    "      --no-quoting         a flag is true as --NAME, and false as --no-NAME\n"
    "\n"
    "      --settings JSON      a table's settings as one object, or the file that holds it\n"
    "      --json               print the findings as JSON\n"
    "  -h, --help               show this and exit\n"
    "\n"
    "Examples:\n"
    "  lookupd inspect --encoding windows-1252 skus.csv\n"
    "  lookupd inspect --select newest_folder --s3 region=eu-west-1 s3://bucket/skus/\n"
    "  curl -s https://example.com/sellers.json | lookupd inspect --key seller_id -\n"
    "\n"
    "Exit status: 0 the config loads it, 1 it does not, 2 wrong usage.\n";

static const struct config_field *field_named(const struct config_field *fields, struct text name)
{
    for (; fields && fields->name; fields++) {
        size_t same = 0;
        while (same < name.size &&
               fields->name[same] == (name.data[same] == '-' ? '_' : name.data[same]))
            same++;
        if (same == name.size && !fields->name[same])
            return fields;
    }
    return NULL;
}

/* What is not of the field's type stays text, for the settings' own check to refuse. */
static json_t *scalar_of(const struct config_field *field, struct text typed)
{
    enum field_type type = field ? field->type : FIELD_TEXT;
    json_t *bare =
        type == FIELD_FLAG || type == FIELD_COUNT || type == FIELD_FRACTION || type == FIELD_SIZE
            ? json_loadb(typed.data, typed.size, JSON_DECODE_ANY, NULL)
            : NULL;
    if (field && strcmp(field->name, "comment") == 0 && text_is(typed, "false"))
        return json_false();
    /* A shell makes a tab hard to type. */
    return bare ?: text_is(typed, "\\t") ? json_string("\t") : json_stringn(typed.data, typed.size);
}

static bool add_pair(json_t *object, const struct config_field *field, struct text pair)
{
    struct text name;
    return text_split(&pair, '=', &name) && pair.data &&
           json_object_setn_new(object, name.data, name.size,
                                scalar_of(field_named(field->group, name), pair)) == 0;
}

/* Adds to what an earlier option has given. NULL if `typed` is not of the field's form. */
static json_t *collection_of(const struct config_field *field, json_t *earlier, struct text typed)
{
    bool is_list = field->type == FIELD_NAMES;
    if (text_starts_with(typed, is_list ? "[\"" : "{"))
        return json_loadb(typed.data, typed.size, 0, NULL);
    json_t *all = json_is_array(earlier) || json_is_object(earlier) ? json_incref(earlier)
                  : is_list                                         ? json_array()
                                                                    : json_object();
    if (json_is_string(earlier))
        json_array_append(all, earlier);
    for (struct text item; text_split(&typed, ',', &item);) {
        if (is_list ? json_array_append_new(all, json_stringn(item.data, item.size)) != 0
                    : !add_pair(all, field, item)) {
            json_decref(all);
            return NULL;
        }
    }
    if (json_array_size(all) != 1 || strcmp(field->name, "key") != 0)
        return all;
    json_t *only = json_incref(json_array_get(all, 0));
    json_decref(all);
    return only;
}

static bool set_field(json_t *definition, const struct config_field *field, const char *typed,
                      struct error *err)
{
    bool has_pairs = field->type == FIELD_PAIRS || field->type == FIELD_GROUP;
    json_t *value =
        has_pairs || field->type == FIELD_NAMES
            ? collection_of(field, json_object_get(definition, field->name), text_of(typed))
            : scalar_of(field, text_of(typed));
    return json_object_set_new(definition, field->name, value) == 0 ||
           BAD_CONFIG(err, "--%s needs %s", field->name,
                      has_pairs ? "NAME=VALUE pairs or a JSON object"
                                : "UTF-8 text, or valid JSON for a list");
}

static bool take_settings(json_t *definition, const char *typed, struct error *err)
{
    struct buffer file = {0};
    bool is_json = text_starts_with(text_trim(text_of(typed)), "{");
    json_t *settings =
        is_json || file_read(typed, GREATEST_SETTINGS, &file, err)
            ? document_parse_table(is_json ? text_of(typed) : buffer_text(&file), err)
            : NULL;
    bool taken = settings && (json_object_update(definition, settings) == 0 ||
                              BAD_CONFIG(err, "expected an object"));
    json_decref(settings);
    buffer_free(&file);
    return taken || BAD_CONFIG(err, "--settings: %s", err->message);
}

/* `*rest` is at the option, and moves to its value if that is a word of its own. */
static bool take_option(struct inspect_arguments *arguments, char ***rest, struct error *err)
{
    struct text value = text_of(**rest + 2);
    struct text name;
    text_split(&value, '=', &name);
    if (text_is(name, "json")) {
        arguments->as_json = true;
        return true;
    }
    const struct config_field *field = field_named(table_fields, name);
    if (!field && text_starts_with(name, "no-") && !value.data) {
        field = field_named(table_fields, (struct text){name.data + 3, name.size - 3});
        value = TEXT("false");
    }
    if (!field && !text_is(name, "settings"))
        return BAD_CONFIG(err, "%s is no option",
                          QUOTED(text_between(**rest, name.data + name.size)));
    const char *next = (*rest)[1];
    if (!value.data && field && field->type == FIELD_FLAG &&
        !(next && (strcmp(next, "true") == 0 || strcmp(next, "false") == 0)))
        value = TEXT("true");
    if (!value.data && !next)
        return BAD_CONFIG(err, "%s needs a value", **rest);
    const char *typed = value.data ?: *++*rest;
    return field ? set_field(arguments->definition, field, typed, err)
                 : take_settings(arguments->definition, typed, err);
}

bool inspect_arguments_parse(struct inspect_arguments *arguments, int argc, char **argv,
                             struct error *err)
{
    /* The source comes first in the config that is printed. */
    *arguments = (struct inspect_arguments){.definition = json_pack("{sn}", "source")};
    if (!arguments->definition)
        return error_no_memory(err);
    bool takes_options = true;
    unsigned sources = 0;
    for (char **rest = argv + 1; rest < argv + argc && *rest; rest++) {
        struct text word = text_of(*rest);
        if (!takes_options || *word.data != '-' || word.size == 1) {
            sources++;
            if (json_object_set_new(arguments->definition, "source", json_string(*rest)) != 0)
                return BAD_CONFIG(err, "the source's name is not UTF-8");
        } else if (text_is(word, "--")) {
            takes_options = false;
        } else if (text_is(word, "-h") || text_is(word, "--help")) {
            arguments->wants_help = true;
            return true;
        } else if (word.data[1] != '-') {
            return BAD_CONFIG(err, "%s is no option", QUOTED(word));
        } else if (!take_option(arguments, &rest, err)) {
            return false;
        }
    }
    json_t *definition = arguments->definition;
    if (json_is_null(json_object_get(definition, "source")))
        json_object_del(definition, "source");
    return (sources < 2 &&
            (json_object_get(definition, "source") || json_object_get(definition, "text"))) ||
           BAD_CONFIG(err, "name one file, folder or URL, or - for standard input");
}
