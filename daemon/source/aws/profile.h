/* What the AWS variables and the shared config and credentials files say. */
#pragma once

#include "proto/buffer.h"

/* An environment variable; NULL if it is unset or empty. */
const char *aws_variable(const char *name);

/* One profile's settings from both files. All zeros to begin with. */
struct aws_profile {
    const char *name;
    bool exists;
    struct buffer settings; /* name, NUL, value, NUL, ... */
};

/* `name` is borrowed; NULL means AWS_PROFILE, else the default one. Missing files are empty. */
bool profile_load(struct aws_profile *profile, const char *name, struct error *err);

/*
 * NULL if it is unset or empty. A nested setting is named like "s3.use_dualstack_endpoint", and one
 * of the profile's services section like "services.s3.endpoint_url".
 */
const char *profile_get(const struct aws_profile *profile, const char *setting);

void profile_free(struct aws_profile *profile);
