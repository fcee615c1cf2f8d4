/*
 * The first provider that is configured decides: one that fails is an error, and never a reason
 * to go on as somebody else. A profile named in the table's settings outranks the environment.
 */
#include "daemon/source/aws/profile.h"
#include "daemon/source/aws/providers.h"

enum { MAX_CHAINED_PROFILES = 8 };

static bool from_environment(struct aws_keys *keys, struct error *err)
{
    return keys_set(keys, aws_variable("AWS_ACCESS_KEY_ID"), aws_variable("AWS_SECRET_ACCESS_KEY"),
                    aws_variable("AWS_SESSION_TOKEN"), NULL, err) ||
           error_wrap(err, "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
}

static bool uses_sso(const struct aws_profile *profile)
{
    return profile_get(profile, "sso_session") || profile_get(profile, "sso_start_url") ||
           profile_get(profile, "sso_account_id");
}

static bool has_own_keys(const struct aws_profile *profile)
{
    return profile_get(profile, "aws_access_key_id") ||
           profile_get(profile, "credential_process") || uses_sso(profile);
}

static bool from_own_keys(const struct aws_config *config, const struct aws_profile *profile,
                          struct aws_keys *keys, struct error *err)
{
    const char *id = profile_get(profile, "aws_access_key_id");
    const char *command = profile_get(profile, "credential_process");
    if (id)
        return keys_set(keys, id, profile_get(profile, "aws_secret_access_key"),
                        profile_get(profile, "aws_session_token"), NULL, err);
    if (command)
        return process_get_keys(config, command, keys, err);
    if (uses_sso(profile))
        return error_set(err, ERROR_SOURCE_FORBIDDEN,
                         "lookupd cannot sign in through SSO; use another profile that has "
                         "`credential_process = aws configure export-credentials --profile %s`",
                         profile->name);
    return error_set(err, ERROR_SOURCE_FORBIDDEN, "%s",
                     profile->exists ? "it has no credentials"
                                     : "it is in neither the AWS config nor the credentials file");
}

static bool from_named_source(const struct aws_config *config, const char *source,
                              struct aws_keys *keys, struct error *err)
{
    if (strcmp(source, "Environment") == 0)
        return from_environment(keys, err);
    if (strcmp(source, "EcsContainer") == 0)
        return container_get_keys(config, keys, err);
    if (strcmp(source, "Ec2InstanceMetadata") == 0)
        return instance_get_keys(config, keys, err);
    return error_set(err, ERROR_SOURCE_FORBIDDEN,
                     "role_arn needs source_profile, web_identity_token_file, or a "
                     "credential_source of Environment, EcsContainer or Ec2InstanceMetadata");
}

static bool from_profile(const struct aws_config *config, const struct aws_profile *profile,
                         unsigned depth, struct aws_keys *keys, struct error *err);

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_CHAINED_PROFILES deep */
static bool find_caller(const struct aws_config *config, const struct aws_profile *profile,
                        unsigned depth, struct aws_keys *keys, struct error *err)
{
    const char *name = profile_get(profile, "source_profile");
    const char *source = profile_get(profile, "credential_source");
    if (!name)
        return from_named_source(config, source ? source : "", keys, err);
    if (strcmp(name, profile->name) == 0)
        return from_own_keys(config, profile, keys, err);
    if (depth == MAX_CHAINED_PROFILES)
        return error_set(err, ERROR_SOURCE_FORBIDDEN, "source_profile goes round in a circle");
    struct aws_profile other = {0};
    bool ok = profile_load(&other, name, err) && from_profile(config, &other, depth + 1, keys, err);
    profile_free(&other);
    return ok;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool from_role(const struct aws_config *config, const struct aws_profile *profile,
                      unsigned depth, struct aws_keys *keys, struct error *err)
{
    struct aws_role role = {profile_get(profile, "role_arn"), profile_get(profile, "external_id"),
                            profile_get(profile, "role_session_name"),
                            profile_get(profile, "duration_seconds")};
    const char *token_file = profile_get(profile, "web_identity_token_file");
    if (token_file)
        return sts_assume_role_with_token(config, &role, token_file, keys, err);
    if (profile_get(profile, "mfa_serial"))
        return error_set(err, ERROR_SOURCE_FORBIDDEN,
                         "a daemon cannot ask for an MFA code; use credential_process");
    struct aws_keys caller = {0};
    bool ok = find_caller(config, profile, depth, &caller, err) &&
              sts_assume_role(config, &role, &caller, NULL, keys, err);
    keys_free(&caller);
    return ok;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool from_profile(const struct aws_config *config, const struct aws_profile *profile,
                         unsigned depth, struct aws_keys *keys, struct error *err)
{
    /* A source_profile that has both a role and keys is used for its keys, as in the SDKs. */
    bool assumes = profile_get(profile, "role_arn") &&
                   !(depth > 0 && profile_get(profile, "aws_access_key_id"));
    return (assumes ? from_role(config, profile, depth, keys, err)
                    : from_own_keys(config, profile, keys, err)) ||
           error_wrap(err, "AWS profile %s", QUOTED(text_of(profile->name)));
}

static bool from_machine(const struct aws_config *config, struct aws_keys *keys, struct error *err)
{
    if (container_is_configured())
        return container_get_keys(config, keys, err);
    if (instance_get_keys(config, keys, err))
        return true;
    if (err->code == ERROR_CANCELLED || err->code == ERROR_OUT_OF_MEMORY)
        return false;
    struct error cause = *err;
    return error_set(err, ERROR_SOURCE_FORBIDDEN,
                     "found no AWS credentials (%s); set AWS_ACCESS_KEY_ID and "
                     "AWS_SECRET_ACCESS_KEY, name a `profile`, give the machine a role, or for a "
                     "public bucket set \"s3\": {\"anonymous\": true}",
                     cause.message);
}

static bool after_environment(const struct aws_config *config, const struct aws_profile *profile,
                              bool is_explicit, struct aws_keys *keys, struct error *err)
{
    const char *token_file = is_explicit ? NULL : aws_variable("AWS_WEB_IDENTITY_TOKEN_FILE");
    bool is_missing = !profile->exists && strcmp(profile->name, "default") != 0;
    if (is_missing || profile_get(profile, "role_arn"))
        return from_profile(config, profile, 0, keys, err);
    if (token_file) {
        struct aws_role role = {.arn = aws_variable("AWS_ROLE_ARN"),
                                .session_name = aws_variable("AWS_ROLE_SESSION_NAME")};
        return sts_assume_role_with_token(config, &role, token_file, keys, err);
    }
    return has_own_keys(profile) ? from_profile(config, profile, 0, keys, err)
                                 : from_machine(config, keys, err);
}

bool chain_find_keys(const struct aws_config *config, const char *profile_name,
                     struct aws_keys *keys, struct error *err)
{
    if (!profile_name && aws_variable("AWS_ACCESS_KEY_ID"))
        return from_environment(keys, err);
    struct aws_profile profile = {0};
    bool ok = profile_load(&profile, profile_name, err) &&
              after_environment(config, &profile, profile_name != NULL, keys, err);
    profile_free(&profile);
    return ok;
}
