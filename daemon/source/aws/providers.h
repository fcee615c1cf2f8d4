/* The places that hand out AWS keys. Each call blocks, and fills `keys` only if it succeeds. */
#pragma once

#include "daemon/source/aws/service.h"

/* Tries the providers in the order of AWS's SDKs. `profile_name` may be NULL. */
bool chain_find_keys(const struct aws_config *config, const char *profile_name,
                     struct aws_keys *keys, struct error *err);

struct aws_role {
    const char *arn;
    const char *external_id; /* or NULL, like the rest */
    const char *session_name;
    const char *duration_seconds;
};

/* Exactly one of `caller` and `web_token` proves who asks. */
bool sts_assume_role(const struct aws_config *config, const struct aws_role *role,
                     const struct aws_keys *caller, char *web_token, struct aws_keys *keys,
                     struct error *err);
bool sts_assume_role_with_token(const struct aws_config *config, const struct aws_role *role,
                                const char *token_file, struct aws_keys *keys, struct error *err);

bool process_get_keys(const struct aws_config *config, const char *command, struct aws_keys *keys,
                      struct error *err);

bool container_is_configured(void);
bool container_get_keys(const struct aws_config *config, struct aws_keys *keys, struct error *err);

bool instance_get_keys(const struct aws_config *config, struct aws_keys *keys, struct error *err);
