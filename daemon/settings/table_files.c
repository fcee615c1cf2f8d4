/* Finds the config's tables: those under `tables`, and one in each file of an included folder. */
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>

#include "daemon/settings/config_file.h"
#include "daemon/settings/document.h"
#include "daemon/settings/table.h"

#define TABLE_SUFFIX ".json"

static bool add_table(struct config *config, const char *name, json_t *definition,
                      struct error *err)
{
    struct settings *settings = &config->settings;
    struct table_settings **tables =
        reallocarray(settings->tables, settings->table_count + 1, sizeof *settings->tables);
    if (!tables)
        return error_no_memory(err);
    settings->tables = tables;
    struct table_settings *table = table_settings_read(config, name, definition, false, err);
    if (table)
        tables[settings->table_count++] = table;
    return table;
}

/* How the settings fit together is checked only once each is right by itself. */
static void read_table(struct config *config, const char *name, json_t *definition,
                       const char *path, struct mistakes *mistakes)
{
    struct settings_arena arena = {0};
    struct field_context context = {&arena, config->base, false};
    struct table_settings scratch = table_defaults();
    struct error err;
    bool each_is_right = !path || config_file_read_fields(
                                      table_fields, definition, &scratch, &context,
                                      WHERE("%s: table %s", path, QUOTED(text_of(name))), mistakes);
    arena_free(&arena);
    if (each_is_right && !add_table(config, name, definition, &err))
        mistakes_add(mistakes, path, &err);
}

static bool check_name_is_free(const struct settings *settings, const char *name, struct error *err)
{
    for (size_t i = 0; i < settings->table_count; i++)
        if (strcmp(settings->tables[i]->name, name) == 0)
            return BAD_CONFIG(err, "the config defines the table %s twice", QUOTED(text_of(name)));
    return true;
}

static void read_table_file(struct config *config, const char *file, struct mistakes *mistakes)
{
    struct error err;
    int name_size = (int)(strlen(file) - strlen(TABLE_SUFFIX));
    const char *name = arena_printf(&config->arena, &err, "%.*s", name_size, file);
    const char *path =
        name ? arena_printf(&config->arena, &err, "%s/%s", config->base, file) : NULL;
    if (!path || !check_name_is_free(&config->settings, name, &err)) {
        mistakes_add(mistakes, path, &err);
        return;
    }
    json_t *definition = config_file_parse(path, document_parse_table, mistakes);
    json_object_del(definition, "$schema");
    if (definition)
        read_table(config, name, definition, path, mistakes);
    json_decref(definition);
}

/* Editors, uploaders and Kubernetes keep hidden files beside the real ones. */
static int is_table_file(const struct dirent *file)
{
    return file->d_name[0] != '.' && text_ends_with(text_of(file->d_name), TABLE_SUFFIX);
}

static void read_folder(struct config *config, const char *folder, const char *path,
                        struct mistakes *mistakes)
{
    struct dirent **files;
    int count = scandir(folder, &files, is_table_file, alphasort);
    if (count < 0) {
        struct error err;
        error_format(&err, ERROR_BAD_CONFIG, "include: cannot list the folder %s: %s", folder,
                     strerror(errno));
        mistakes_add(mistakes, path, &err);
        return;
    }
    const char *base = config->base;
    config->base = folder;
    for (int i = 0; i < count; i++) {
        read_table_file(config, files[i]->d_name, mistakes);
        free(files[i]);
    }
    free((void *)files);
    config->base = base;
}

void config_read_tables(struct config *config, json_t *tables, const char *path,
                        struct mistakes *mistakes)
{
    if (tables && !json_is_object(tables)) {
        struct error err;
        error_format(&err, ERROR_BAD_CONFIG,
                     "tables: expected an object of each table's name to its settings");
        mistakes_add(mistakes, path, &err);
    }
    const char *name;
    json_t *definition;
    json_object_foreach(tables, name, definition)
    {
        read_table(config, name, definition, path, mistakes);
    }
    for (size_t i = 0; i < config->include.count; i++)
        read_folder(config, config->include.names[i], path, mistakes);
}
