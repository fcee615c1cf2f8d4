/* lookupctl: finds the verb and runs it. */
#include <stdlib.h>

#include "client/ctl/remote.h"
#include "proto/release.h"

static const struct verb *const verbs[] = {
#define X(name) &verb_##name,
    VERBS(X)
#undef X
        NULL,
};

static int print_verbs(void)
{
    buffer_append_string(&output, "Usage: lookupctl VERB [OPTION...] [ARGUMENT...]\n\n");
    for (const struct verb *const *verb = verbs; *verb; verb++)
        buffer_printf(&output, "  %-13s %s\n", (*verb)->name, (*verb)->summary);
    buffer_append_string(&output, "\n`lookupctl VERB --help` gives its options and an example.\n"
                                  "`lookupd inspect FILE` shows how a file would be read.\n");
    return EXIT_DONE;
}

static int run_verb(const char *name, int count, char **arguments)
{
    for (const struct verb *const *verb = verbs; *verb; verb++) {
        if (strcmp((*verb)->name, name) != 0)
            continue;
        struct verb_call call = {.verb = *verb};
        int status;
        if (call_parse(&call, count, arguments, &status))
            status = call.verb->run ? call.verb->run(&call) : remote_run(&call);
        free(call.given);
        return status;
    }
    if (!strcmp(name, "inspect"))
        complain("the daemon's own reader does that: run lookupd inspect FILE");
    else
        complain("no verb is called %s; see lookupctl --help", QUOTED(text_of(name)));
    return EXIT_USAGE;
}

static int dispatch(int count, char **arguments)
{
    if (count == 2 && !strcmp(arguments[1], "--version")) {
        buffer_append_string(&output, "lookupctl " LOOKUPD_RELEASE "\n");
        return EXIT_DONE;
    }
    /* Options that come before the verb all take a value. */
    int at = 1;
    for (; at < count && arguments[at][0] == '-'; at += strchr(arguments[at], '=') ? 1 : 2)
        if (!strcmp(arguments[at], "--help") || !strcmp(arguments[at], "-h"))
            return print_verbs();
    if (at >= count) {
        complain("name a verb; see lookupctl --help");
        return EXIT_USAGE;
    }
    char *name = arguments[at];
    if (!strcmp(name, "help"))
        return at + 1 < count ? run_verb(arguments[at + 1], 2, (char *[]){name, "--help", NULL})
                              : print_verbs();
    memmove(arguments + 1, arguments, (size_t)at * sizeof *arguments);
    return run_verb(name, count - 1, arguments + 1);
}

int main(int count, char **arguments)
{
    int status = dispatch(count, arguments);
    return output_close() || status ? status : EXIT_FAILED;
}
