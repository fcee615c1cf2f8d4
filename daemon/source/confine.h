/* Keeps a confined source under its allowed prefixes. Any other source passes every check. */
#pragma once

#include "daemon/source/options.h"

/* The source's own URL or path, which need not exist yet. */
bool confine_source(const struct source_options *options, struct error *err);

bool confine_url(const struct source_options *options, const char *url, struct error *err);
bool confine_path(const struct source_options *options, const char *path, struct error *err);

/* Checks the file that `fd` really is, in case a symlink in `path` changed before it was opened. */
bool confine_opened(const struct source_options *options, int fd, const char *path,
                    struct error *err);
