#include <stdio.h>

#include "client/ctl/druid.h"
#include "client/ctl/verb.h"

#define DEFAULT_TIER "__default"
enum { LONGEST_NAME = 128 };

struct import {
    json_t *tables;
    bool incomplete;
};

/* NULL unless `spec` is one lookup, in its container or bare. */
static const json_t *factory_of(const json_t *spec)
{
    const json_t *factory = json_object_get(spec, "lookupExtractorFactory");
    return factory ? factory : druid_text(spec, "type") ? spec : NULL;
}

static void import_lookup(struct import *import, const char *name, const json_t *spec)
{
    struct druid_lookup lookup = {name, json_object(), false};
    const json_t *earlier = json_object_get(import->tables, name);
    if (!*name || strlen(name) > LONGEST_NAME || strchr(name, '/'))
        druid_lacks(&lookup, "left out: a table's name has 1 to %d bytes and no slash",
                    LONGEST_NAME);
    else if (!druid_convert(&lookup, factory_of(spec)))
        lookup.incomplete = true;
    else if (earlier && !json_equal(earlier, lookup.table))
        druid_lacks(&lookup, "it differs between tiers, and only one is kept: choose with --tier");
    else if (json_object_set(import->tables, name, lookup.table) != 0)
        druid_lacks(&lookup, "left out: cannot write it");
    import->incomplete |= lookup.incomplete;
    json_decref(lookup.table);
}

/* A member is a lookup, or a tier of them. */
static void import_member(struct import *import, const char *name, json_t *member)
{
    if (factory_of(member) || !json_is_object(member)) {
        import_lookup(import, name, member);
        return;
    }
    json_t *spec;
    json_object_foreach(member, name, spec)
    {
        import_lookup(import, name, spec);
    }
}

static void import_dump(struct import *import, json_t *dump)
{
    json_t *member = json_object_get(dump, DEFAULT_TIER);
    if (member)
        import_member(import, DEFAULT_TIER, member);
    const char *name;
    json_object_foreach(dump, name, member)
    {
        if (strcmp(name, DEFAULT_TIER) != 0)
            import_member(import, name, member);
    }
}

/* A lone spec does not hold its name: Druid has that in the URL. */
static void import_one(struct import *import, const struct verb_call *call, const json_t *spec)
{
    const char *name = call_option(call, "name");
    const char *file = strcmp(call->operands[0], "-") == 0 ? "lookup" : basename(call->operands[0]);
    const char *dot = strrchr(file, '.');
    char stem[2 * LONGEST_NAME];
    snprintf(stem, sizeof stem, "%.*s", (int)(dot ? (size_t)(dot - file) : strlen(file)), file);
    import_lookup(import, name ? name : stem, spec);
}

/* In a config file, ${ starts the name of a variable, except in a map or a query. */
static void escape_variables(json_t *setting, const char *name)
{
    if (!strcmp(name, "map") || !strcmp(name, "query") || !strcmp(name, "change_query"))
        return;
    for (size_t i = 0; i < json_array_size(setting); i++)
        escape_variables(json_array_get(setting, i), "");
    for (void *member = json_object_iter(setting); member;
         member = json_object_iter_next(setting, member))
        escape_variables(json_object_iter_value(member), json_object_iter_key(member));
    const char *at = json_string_value(setting);
    if (!at)
        return;
    struct buffer escaped = {0};
    for (; *at; at++) {
        if (at[0] == '$' && at[1] == '{')
            buffer_append_byte(&escaped, '$');
        buffer_append_byte(&escaped, *at);
    }
    output.failed |= json_string_set(setting, buffer_string(&escaped)) != 0;
    buffer_free(&escaped);
}

static int print_config(const struct import *import)
{
    const char *name;
    json_t *table;
    json_object_foreach(import->tables, name, table)
    {
        escape_variables(table, "");
    }
    json_t *config = json_pack("{sO}", "tables", import->tables);
    char *text = json_dumps(config, JSON_INDENT(2));
    int status = text ? (import->incomplete ? EXIT_FAILED : EXIT_DONE) : complain("out of memory");
    if (text)
        buffer_printf(&output, "%s\n", text);
    free(text);
    json_decref(config);
    return status;
}

static int import_document(const struct verb_call *call, json_t *document)
{
    const char *tier = call_option(call, "tier");
    if (tier && !(document = json_object_get(document, tier)))
        return complain("%s has no tier %s", call->operands[0], QUOTED(text_of(tier)));
    if (!json_is_object(document))
        return complain("%s is neither a lookup spec nor a dump of them", call->operands[0]);
    struct import import = {json_object(), false};
    if (factory_of(document))
        import_one(&import, call, document);
    else
        import_dump(&import, document);
    int status = print_config(&import);
    json_decref(import.tables);
    return status;
}

static int run(const struct verb_call *call)
{
    const char *path = call->operands[0];
    json_error_t problem;
    json_t *document =
        strcmp(path, "-") == 0 ? json_loadf(stdin, 0, &problem) : json_load_file(path, 0, &problem);
    if (!document && json_error_code(&problem) == json_error_cannot_open_file)
        return complain("%s", problem.text);
    /* jansson's text would show what stands near the fault, which may be a password. */
    if (!document)
        return complain("%s, line %d, column %d: not valid JSON", path, problem.line,
                        problem.column);
    int status = import_document(call, document);
    json_decref(document);
    return status;
}

const struct verb verb_import_druid = {
    .name = "import-druid",
    .operands = "FILE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Turn Druid lookup specs into a config",
    .details = "FILE holds one spec or a coordinator's dump of them; - is standard input.\n"
               "What cannot be carried over is named on standard error, and the exit status is 1.",
    .example = "lookupctl import-druid lookups.json > lookupd.json",
    .options =
        (const struct verb_option[]){
            {.name = "tier", .argument = "TIER", .help = "take only this tier of a dump"},
            {.name = "name",
             .argument = "NAME",
             .help = "the table name for a single spec (default: the file's name)"},
            {0},
        },
    .run = run,
};
