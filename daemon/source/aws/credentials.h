/* The keys to sign with, kept fresh and shared by all tables with one identity. For any thread. */
#pragma once

#include "daemon/source/aws/providers.h"

/* Fills `keys` with a copy. It blocks only while there are none that are still valid. */
bool credentials_get(const struct aws_config *config, const struct s3_options *options,
                     struct aws_keys *keys, struct error *err);

/* AWS no longer takes these. True if asking again may give others. */
bool credentials_reject(const struct aws_config *config, const struct s3_options *options,
                        const struct aws_keys *keys);

/* After the last source has closed. */
void credentials_forget_all(void);
