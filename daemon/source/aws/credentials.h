/* A cache of keys to sign with, renewed in time and shared between tables. For any thread. */
#pragma once

#include "daemon/source/aws/providers.h"

/* Fills `keys` with a copy. It blocks only while there are none that are still valid. */
bool credentials_get(const struct aws_config *config, const struct s3_options *options,
                     struct aws_keys *keys, struct error *err);

/* Notes that AWS has refused these keys. True if asking again may give others. */
bool credentials_reject(const struct aws_config *config, const struct s3_options *options,
                        const struct aws_keys *keys);

/* After the last source has closed. */
void credentials_forget_all(void);
