#include "daemon/settings/settings.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <openssl/ssl.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/base/address.h"
#include "daemon/base/machine.h"
#include "daemon/settings/config_file.h"
#include "daemon/settings/document.h"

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

/* If `document` has set `listen`, its unix sockets lie relative to where it came from. */
static bool locate_sockets(struct config *config, json_t *document,
                           const struct field_context *context, struct error *err)
{
    struct settings *settings = &config->settings;
    if (!json_object_get(document, "listen"))
        return true;
    settings->listen_is_default = false;
    const char **addresses = (const char **)settings->listen.names;
    for (size_t i = 0; i < settings->listen.count; i++)
        if (text_starts_with(text_of(addresses[i]), "unix:") && addresses[i][strlen("unix:")] &&
            !(addresses[i] = fields_absolute_path(context, addresses[i], err)))
            return false;
    return true;
}

/* False if the file is not worth reading further. */
static bool read_top_level(struct config *config, json_t *file, const char *path,
                           struct mistakes *mistakes)
{
    char copy[PATH_MAX];
    struct error err;
    snprintf(copy, sizeof copy, "%s", path);
    if (!(config->base = absolute_folder(&config->arena, dirname(copy), &err)))
        return mistakes_add(mistakes, path, &err);
    struct field_context context = {&config->arena, config->base, false};
    /* Each table reads `s3` again, and would repeat a mistake in it. */
    if (config_file_read_fields(config_fields, file, config, &context, path, mistakes))
        config->s3 = json_incref(json_object_get(file, "s3"));
    return locate_sockets(config, file, &context, &err) || mistakes_add(mistakes, path, &err);
}

static bool read_options(struct config *config, json_t *options, struct error *err)
{
    struct field_context context = {&config->arena, absolute_folder(&config->arena, ".", err),
                                    false};
    config->base = config->base ?: context.base;
    return context.base && fields_read(config_fields, options, config, &context, err) &&
           locate_sockets(config, options, &context, err);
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

bool settings_leave_exposed(const struct settings *settings, bool over_tls)
{
    return !settings->grants.reading_needs_token && !settings->public &&
           !(over_tls && settings->checks_client_certificates);
}

static bool check_address(const struct settings *settings, const char *text, bool has_tls,
                          struct error *err)
{
    struct address address;
    if (!address_parse(text, &address, err))
        return false;
    if (address.is_tls && !has_tls)
        return BAD_CONFIG(
            err, "%s needs a config file whose `tls` has `certificate_file` and `key_file`",
            QUOTED(text_of(text)));
    if (!address_is_local(&address) && settings_leave_exposed(settings, address.is_tls))
        return BAD_CONFIG(err,
                          "other machines can reach %s; in a config file, set `token_file` or "
                          "`tokens`, or \"public\": true to let anyone read every table",
                          QUOTED(text_of(text)));
    return true;
}

static void check_network(struct config *config, bool has_tls, struct mistakes *mistakes)
{
    struct settings *settings = &config->settings;
    struct error err;
    if (has_tls && !(settings->tls = tls_context_create(&config->tls, &err)))
        mistakes_add(mistakes, "tls", &err);
    settings->checks_client_certificates = config->tls.client_ca_file;
    for (size_t i = 0; i < settings->listen.count; i++)
        if (!check_address(settings, settings->listen.names[i], has_tls, &err))
            mistakes_add(mistakes, "listen", &err);
}

/* Fills in the defaults that come from the machine. */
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
    return settings->state_dir || default_state_dir(config, err);
}

/* `file` and its `path` are NULL where the command line names the one table. */
static void read_config(struct config *config, json_t *file, const char *path, json_t *options,
                        struct mistakes *mistakes)
{
    struct error err;
    if (file && !read_top_level(config, file, path, mistakes))
        return;
    if (!read_options(config, options, &err) || !complete(config, &err)) {
        mistakes_add(mistakes, NULL, &err);
        return;
    }
    if (file)
        config_read_grants(config, json_object_get(file, "tokens"), path, mistakes);
    check_network(config, json_object_get(file, "tls"), mistakes);
    config_read_tables(config, json_object_get(file ?: options, "tables"), path, mistakes);
}

static void config_free(struct config *config)
{
    for (size_t i = 0; i < config->settings.table_count; i++)
        table_settings_release(config->settings.tables[i]);
    free((void *)config->settings.tables);
    SSL_CTX_free(config->settings.tls);
    json_decref(config->s3);
    arena_free(&config->arena);
    free(config);
}

static struct config *config_create(struct error *err)
{
    struct config *config = allocate(sizeof *config, err);
    if (config) {
        config->settings = settings_defaults();
        config->references = 1;
    }
    return config;
}

struct settings *settings_load(const struct invocation *invocation, struct error *err)
{
    const char *path = invocation->config_path;
    struct mistakes mistakes = {0, err, invocation->report_earlier};
    struct config *config = config_create(err);
    json_t *options = config ? invocation_as_config(invocation, err) : NULL;
    json_t *file =
        options && path ? config_file_parse(path, document_parse_config, &mistakes) : NULL;
    if (options && !mistakes.count)
        read_config(config, file, path, options, &mistakes);
    bool is_right = options && !mistakes.count;
    json_decref(file);
    json_decref(options);
    if (is_right)
        return &config->settings;
    if (config)
        config_free(config);
    return NULL;
}

struct settings *settings_for_trial(const struct settings *model, struct table_settings **tables,
                                    size_t count, const char *state_dir, struct error *err)
{
    struct config *config = config_create(err);
    if (!config)
        return NULL;
    struct settings *settings = &config->settings;
    settings->threads = 1;
    settings->limits = model->limits;
    settings->history_bytes = model->history_bytes;
    if (!(settings->state_dir = arena_printf(&config->arena, err, "%s", state_dir)) ||
        !(settings->tables = allocate((count + 1) * sizeof *settings->tables, err))) {
        config_free(config);
        return NULL;
    }
    for (; settings->table_count < count; settings->table_count++)
        settings->tables[settings->table_count] =
            table_settings_hold(tables[settings->table_count]);
    return settings;
}

char *settings_locate_source(const struct settings *settings, const char *source, struct error *err)
{
    struct settings_arena arena = {0};
    struct field_context context = {&arena, ((const struct config *)settings)->base, true};
    const char *located = fields_absolute_path(&context, source, err);
    char *copy = located ? strdup(located) : NULL;
    arena_free(&arena);
    if (!copy)
        (void)error_no_memory(err);
    return copy;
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
