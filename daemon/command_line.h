/* Parses lookupd's command line. */
#pragma once

#include "daemon/settings/settings.h"

enum { EXIT_USAGE = 2 }; /* also for a wrong config */

enum command { COMMAND_SERVE, COMMAND_CHECK, COMMAND_HELP, COMMAND_VERSION };

struct command_line {
    enum command command;
    bool loads;                   /* a check loads the tables too */
    struct invocation invocation; /* points into argv */
};

/* Free it after a failure too. */
bool command_line_parse(struct command_line *line, int argc, char **argv, struct error *err);
void command_line_free(struct command_line *line);

extern const char command_line_help[];
