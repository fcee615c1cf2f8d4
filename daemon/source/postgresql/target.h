/* Where a URL leads, once libpq has added the PG* variables, the service file and its defaults. */
#pragma once

#include <libpq-fe.h>

#include "daemon/source/source.h"

/* To be freed with PQconninfoFree. */
PQconninfoOption *target_resolve(const char *url, struct error *err);

/* Empty if it is not set. */
const char *target_parameter(const PQconninfoOption *target, const char *name);

/* A part that is empty has libpq's default. */
struct target_host {
    struct text name;
    struct text address;
    struct text port;
};

/* False past the last host. */
bool target_host_at(const PQconninfoOption *target, size_t index, struct target_host *host);

/* See source_identify. */
bool target_identify(const struct source_options *options, struct buffer *identity,
                     struct error *err);
