#include "daemon/settings/places.h"

#include <search.h>

#include "daemon/source/scheme.h"

/* Settings with these traits say how a table is built, which a follower leaves to its publisher. */
enum { BUILD_TRAITS = TRAIT_SHAPE | TRAIT_ORIGIN | TRAIT_KEY | TRAIT_ALLOWANCE | FOR_SEGMENTS };

static bool complete_place(const char *setting, const char **place, struct settings_arena *arena,
                           struct error *err)
{
    const struct source_scheme *scheme = scheme_of_url(*place);
    if (scheme != &local_scheme && scheme != &s3_scheme)
        return BAD_CONFIG(err, "%s: expected a folder or s3://BUCKET/PREFIX/", setting);
    if (!text_ends_with(text_of(*place), "/"))
        *place = arena_printf(arena, err, "%s/", *place);
    return *place != NULL;
}

static bool is_for_builds(const struct config_field *field)
{
    static const char *const others[] = {"source", "require_success", "publish"};
    for (const struct config_field *member = field->group; member && member->name; member++)
        if (member->traits & BUILD_TRAITS)
            return true;
    return field->traits & BUILD_TRAITS || lfind(&field->name, others, &(size_t){COUNT_OF(others)},
                                                 sizeof *others, name_compare_pointers);
}

static bool complete_follower(struct table_settings *table, json_t *definition,
                              struct settings_arena *arena, struct error *err)
{
    for (const struct config_field *field = table_fields; field->name; field++)
        if (is_for_builds(field) && json_object_get(definition, field->name))
            return BAD_CONFIG(err,
                              "a table with `follow` takes no `%s`: it serves what its publisher "
                              "has built",
                              field->name);
    /* What is published has passed the publisher's guards, or an operator has accepted it. */
    if (!json_object_get(definition, "max_shrink"))
        table->max_shrink = 1;
    if (!json_object_get(definition, "min_rows"))
        table->min_rows = 0;
    if (!complete_place("follow", &table->follow, arena, err))
        return false;
    table->source.url = table->follow;
    return true;
}

/* What follows the folder in `place`, or NULL if the place does not lie in it. */
static const char *part_below(const char *place, const char *folder)
{
    size_t size = folder ? strlen(folder) : 0;
    size -= size && folder[size - 1] == '/';
    return folder && strncmp(place, folder, size) == 0 && place[size] == '/' ? place + size : NULL;
}

static bool complete_publisher(struct table_settings *table, const char *state_dir,
                               struct settings_arena *arena, struct error *err)
{
    if (!complete_place("publish", &table->publish, arena, err))
        return false;
    const char *in_source = part_below(table->publish, table->source.url);
    if (in_source && !table->source.match && !strstr(in_source, "/_") && !strstr(in_source, "/."))
        return BAD_CONFIG(err, "publish: the place lies in the table's source, which would read "
                               "its files as data; choose one outside");
    if (part_below(table->publish, state_dir))
        return BAD_CONFIG(err, "publish: the place lies in `state_dir`, which is private to this "
                               "daemon; choose one outside");
    struct source_options options = places_publish_options(table);
    return source_check(&options, err) || error_wrap(err, "publish");
}

bool places_complete(struct table_settings *table, json_t *definition, const char *state_dir,
                     struct settings_arena *arena, struct error *err)
{
    if (table->follow)
        return complete_follower(table, definition, arena, err);
    return !table->publish || complete_publisher(table, state_dir, arena, err);
}

struct source_options places_publish_options(const struct table_settings *table)
{
    const struct source_options *source = &table->source;
    return (struct source_options){.url = table->publish,
                                   .connect_timeout_ms = source->connect_timeout_ms,
                                   .stall_timeout_ms = source->stall_timeout_ms,
                                   .ca_file = source->ca_file,
                                   .s3 = source->s3};
}
