/* The command line of `lookupd inspect`, on which each table setting is an option. */
#pragma once

#include <jansson.h>

#include "proto/error.h"

extern const char inspect_help[];

struct inspect_arguments {
    json_t *definition; /* to be released, even after a failure */
    bool as_json;
    bool wants_help;
};

/* `argv[0]` is "inspect". Failures are ERROR_BAD_CONFIG. */
bool inspect_arguments_parse(struct inspect_arguments *arguments, int argc, char **argv,
                             struct error *err);
