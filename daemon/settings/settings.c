#include "daemon/settings/settings.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/base/address.h"
#include "daemon/base/files.h"
#include "daemon/base/machine.h"
#include "daemon/settings/document.h"
#include "daemon/settings/table.h"

enum { GREATEST_CONFIG = 64 << 20 };

static const char *absolute_folder(struct settings_arena *arena, const char *folder,
                                   struct error *err)
{
    char resolved[PATH_MAX];
    /* A symlink in an absolute path stays, since a deployment may swap it. */
    if (folder[0] != '/' && !(folder = realpath(folder, resolved))) {
        error_format(err, ERROR_BAD_CONFIG, "cannot find the working folder: %s", strerror(errno));
        return NULL;
    }
    return arena_printf(arena, err, "%s", strcmp(folder, "/") == 0 ? "" : folder);
}

static json_t *read_file(const char *path, struct error *err)
{
    struct buffer contents = {0};
    json_t *document = NULL;
    if (file_read(path, GREATEST_CONFIG, &contents, err) &&
        !(document = document_parse_config(buffer_text(&contents), err)))
        error_prepend(err, "%s", path);
    buffer_free(&contents);
    return document;
}

static bool read_top_level(struct config *config, json_t *document, const char *folder,
                           struct error *err)
{
    struct field_context context = {&config->arena, absolute_folder(&config->arena, folder, err),
                                    false};
    config->base = context.base;
    if (!context.base || !fields_read(config_fields, document, config, &context, err))
        return false;
    if (!json_object_get(document, "listen"))
        return true;
    const char **addresses = (const char **)config->settings.listen.names;
    for (size_t i = 0; i < config->settings.listen.count; i++)
        if (text_starts_with(text_of(addresses[i]), "unix:") && addresses[i][strlen("unix:")] &&
            !(addresses[i] = fields_absolute_path(&context, addresses[i], err)))
            return false;
    return true;
}

static bool default_state_dir(struct config *config, struct error *err)
{
    struct settings *settings = &config->settings;
    const char *service = getenv("STATE_DIRECTORY");
    const char *user = getenv("XDG_STATE_HOME");
    const char *home = getenv("HOME");
    settings->state_dir_is_default = !service || !*service;
    if (!settings->state_dir_is_default)
        settings->state_dir =
            arena_printf(&config->arena, err, "%.*s", (int)strcspn(service, ":"), service);
    else if (user && *user == '/')
        settings->state_dir = arena_printf(&config->arena, err, "%s/lookupd", user);
    else if (home && *home == '/')
        settings->state_dir = arena_printf(&config->arena, err, "%s/.local/state/lookupd", home);
    else
        return true;
    return settings->state_dir != NULL;
}

static bool read_token(struct settings_arena *arena, const char *path, const char **token,
                       struct error *err)
{
    if (!path)
        return true;
    char *secret = file_read_secret(path, err);
    if (!secret)
        return false;
    if (strpbrk(secret, "\r\n"))
        error_format(err, ERROR_BAD_CONFIG, "%s must hold one token, on one line", path);
    else
        *token = arena_printf(arena, err, "%s", secret);
    explicit_bzero(secret, strlen(secret));
    free(secret);
    return *token != NULL;
}

static bool check_listen(const struct settings *settings, struct error *err)
{
    for (size_t i = 0; i < settings->listen.count; i++) {
        const char *text = settings->listen.names[i];
        struct address address;
        if (!address_parse(text, &address, err))
            return error_wrap(err, "listen");
        if (!address_is_local(&address) && !settings->token && !settings->public)
            return BAD_CONFIG(err,
                              "listen: other machines can reach %s; in a config file, set "
                              "`token_file`, or \"public\": true to let anyone read every table",
                              QUOTED(text_of(text)));
    }
    return true;
}

/* Fills in the defaults that come from the machine, and the tokens. */
static bool complete(struct config *config, struct error *err)
{
    struct settings *settings = &config->settings;
    settings->json_logs = config->log_format == LOG_FORMAT_JSON;
    if (!settings->threads)
        settings->threads = machine_usable_cores();
    if (!settings->limits.memory)
        settings->limits.memory = machine_memory_allowance();
    if (!settings->limits.buffered)
        settings->limits.buffered = settings->limits.memory / 4;
    if (!read_token(&config->arena, config->token_file, &settings->token, err))
        return error_wrap(err, "token_file");
    if (!read_token(&config->arena, config->admin_token_file, &settings->admin_token, err))
        return error_wrap(err, "admin_token_file");
    return (settings->state_dir || default_state_dir(config, err)) && check_listen(settings, err);
}

static bool read_tables(struct config *config, json_t *tables, struct error *err)
{
    struct settings *settings = &config->settings;
    if (tables && !json_is_object(tables))
        return BAD_CONFIG(err, "tables: expected an object of each table's name to its settings");
    settings->tables =
        arena_allocate(&config->arena, json_object_size(tables) * sizeof *settings->tables, err);
    if (!settings->tables)
        return false;
    const char *name;
    json_t *definition;
    json_object_foreach(tables, name, definition)
    {
        struct table_settings *table = table_settings_read(config, name, definition, false, err);
        if (!table)
            return false;
        settings->tables[settings->table_count++] = table;
    }
    return true;
}

static bool read_with_file(struct config *config, const char *path, json_t *options,
                           struct error *err)
{
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    json_t *file = read_file(path, err);
    if (!file)
        return false;
    config->s3 = json_incref(json_object_get(file, "s3"));
    bool done = read_top_level(config, file, dirname(copy), err) || error_wrap(err, "%s", path);
    const char *base = config->base;
    done = done && read_top_level(config, options, ".", err) && complete(config, err);
    config->base = base;
    done = done && (read_tables(config, json_object_get(file, "tables"), err) ||
                    error_wrap(err, "%s", path));
    json_decref(file);
    return done;
}

static bool read_config(struct config *config, const struct invocation *invocation,
                        struct error *err)
{
    json_t *options = invocation_as_config(invocation, err);
    if (!options)
        return false;
    bool done = invocation->config_path
                    ? read_with_file(config, invocation->config_path, options, err)
                    : read_top_level(config, options, ".", err) && complete(config, err) &&
                          read_tables(config, json_object_get(options, "tables"), err);
    json_decref(options);
    return done;
}

static void config_free(struct config *config)
{
    for (size_t i = 0; i < config->settings.table_count; i++)
        table_settings_release(config->settings.tables[i]);
    json_decref(config->s3);
    arena_free(&config->arena);
    free(config);
}

struct settings *settings_load(const struct invocation *invocation, struct error *err)
{
    struct config *config = allocate(sizeof *config, err);
    if (!config)
        return NULL;
    config->settings = settings_defaults();
    config->references = 1;
    if (read_config(config, invocation, err))
        return &config->settings;
    err->code = ERROR_BAD_CONFIG;
    config_free(config);
    return NULL;
}

struct settings *settings_hold(struct settings *settings)
{
    ((struct config *)settings)->references++;
    return settings;
}

void settings_release(struct settings *settings)
{
    struct config *config = (struct config *)settings;
    if (config && --config->references == 0)
        config_free(config);
}
