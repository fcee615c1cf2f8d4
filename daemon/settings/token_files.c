/* Reads the config's token files, and what each of them allows. */
#include <stdlib.h>

#include "daemon/base/files.h"
#include "daemon/settings/config_file.h"
#include "proto/token_lines.h"

static bool copy_tokens(struct settings_arena *arena, struct grant *grant, struct text file,
                        struct error *err)
{
    size_t count = 0;
    for (struct text rest = file, token; token_lines_next(file, &rest, &token);)
        count++;
    if (!count)
        return BAD_CONFIG(err, "%s holds no token, only comments", grant->file);
    const char **tokens = arena_allocate(arena, count * sizeof *tokens, err);
    if (!tokens)
        return false;
    const char **next = tokens;
    for (struct text rest = file, token; token_lines_next(file, &rest, &token);)
        if (!(*next++ = arena_printf(arena, err, "%.*s", (int)token.size, token.data)))
            return false;
    grant->tokens = (struct name_list){tokens, count};
    return true;
}

static bool read_tokens(struct settings_arena *arena, struct grant *grant, struct error *err)
{
    char *contents = file_read_secret(grant->file, err);
    if (!contents)
        return false;
    bool done = copy_tokens(arena, grant, text_of(contents), err);
    explicit_bzero(contents, strlen(contents));
    free(contents);
    return done;
}

static bool share_a_token(const struct grant *a, const struct grant *b)
{
    for (size_t i = 0; i < a->tokens.count; i++)
        for (size_t j = 0; j < b->tokens.count; j++)
            if (strcmp(a->tokens.names[i], b->tokens.names[j]) == 0)
                return true;
    return false;
}

/* A token in two files would leave it to their order what it allows, and whose name is logged. */
static bool check_distinct(const struct grant_list *grants, const struct grant *grant,
                           struct error *err)
{
    for (const struct grant *other = grants->each; other < grants->each + grants->count; other++) {
        if (strcmp(other->name, grant->name) == 0)
            return BAD_CONFIG(err, "another has the same name");
        if (share_a_token(other, grant))
            return BAD_CONFIG(err, "%s has one of its tokens too; give each its own",
                              QUOTED(text_of(other->name)));
    }
    return true;
}

static bool add_listed(struct config *config, struct grant grant, struct error *err)
{
    struct grant_list *grants = &config->settings.grants;
    if (!grant.name || !grant.file)
        return BAD_CONFIG(err, "it needs a `name` and a `file`");
    if (grant.allow_sources.count && !grant.admin)
        return BAD_CONFIG(err, "`allow_sources` is only for tokens with \"admin\": true");
    for (size_t i = 0; i < grant.tables.count; i++)
        if (strcmp(grant.tables.names[i], "*") == 0)
            grant.tables.count = 0;
    if (!read_tokens(&config->arena, &grant, err) || !check_distinct(grants, &grant, err))
        return false;
    grants->has_admin |= grant.admin;
    grants->each[grants->count++] = grant;
    return true;
}

static void read_listed(struct config *config, json_t *listed, const char *where,
                        struct mistakes *mistakes)
{
    struct field_context context = {&config->arena, config->base, false};
    struct grant grant = {0};
    struct error err;
    if (config_file_read_fields(grant_fields, listed, &grant, &context, where, mistakes) &&
        !add_listed(config, grant, &err))
        mistakes_add(mistakes, where, &err);
}

/* Such a grant goes by the name of its setting. */
static void read_unlisted(struct config *config, struct grant grant, struct mistakes *mistakes)
{
    struct grant_list *grants = &config->settings.grants;
    struct error err;
    if (!grant.file)
        return;
    if (!read_tokens(&config->arena, &grant, &err))
        mistakes_add(mistakes, grant.name, &err);
    grants->has_admin |= grant.admin;
    grants->each[grants->count++] = grant;
}

void config_read_grants(struct config *config, json_t *tokens, const char *path,
                        struct mistakes *mistakes)
{
    enum { UNLISTED = 2 };
    struct grant_list *grants = &config->settings.grants;
    struct error err;
    size_t count = json_array_size(tokens);
    /* Also for an empty list, so that removing the last team does not open every table to all. */
    grants->reading_needs_token = config->token_file || tokens;
    grants->each = arena_allocate(&config->arena, (UNLISTED + count) * sizeof *grants->each, &err);
    if (!grants->each ||
        (tokens && !json_is_array(tokens) &&
         !BAD_CONFIG(&err, "expected a list of objects, each with a `name` and a `file`"))) {
        mistakes_add(mistakes, WHERE("%s: tokens", path), &err);
        return;
    }
    read_unlisted(config, (struct grant){.name = "token_file", .file = config->token_file},
                  mistakes);
    read_unlisted(
        config,
        (struct grant){.name = "admin_token_file", .file = config->admin_token_file, .admin = true},
        mistakes);
    for (size_t i = 0; i < count; i++)
        read_listed(config, json_array_get(tokens, i), WHERE("%s: tokens: number %zu", path, i + 1),
                    mistakes);
}
