/* A verb of lookupctl is one file that defines a `struct verb`, and one line in VERBS. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "client/ctl/output.h"

#define VERBS(X)                                                                                   \
    X(get)                                                                                         \
    X(status)                                                                                      \
    X(health)                                                                                      \
    X(versions)                                                                                    \
    X(diff)                                                                                        \
    X(history)                                                                                     \
    X(misses)                                                                                      \
    X(pin)                                                                                         \
    X(unpin)                                                                                       \
    X(reload)                                                                                      \
    X(export)                                                                                      \
    X(audience)                                                                                    \
    X(enrich)                                                                                      \
    X(extract)                                                                                     \
    X(count)                                                                                       \
    X(import_druid)

enum { EXIT_DONE, EXIT_FAILED, EXIT_USAGE };
enum { ANY_NUMBER = 1 << 30 };

struct verb_option {
    const char *name;
    const char *argument; /* NULL for a switch */
    const char *help;
    bool repeats;
    bool required;
};

enum reach { REACH_NONE, REACH_DAEMON, REACH_FLEET };

struct ctl_remote;
struct verb_call;

struct verb {
    const char *name;
    const char *operands; /* as the help shows them */
    int min_operands, max_operands;
    const char *summary;
    const char *details; /* may be NULL */
    const char *example;
    const struct verb_option *options; /* ends with {0}; may be NULL */
    const char *opener; /* an option after each use of which the others start afresh, or NULL */
    enum reach reach;   /* adds --url and its kin */
    int usage_status;   /* EXIT_USAGE unless set */

    /* One of these two. Each returns an exit status. */
    int (*run)(const struct verb_call *call);
    int (*run_on_daemon)(struct ctl_remote *remote, const struct verb_call *call);
};

#define X(name) extern const struct verb verb_##name;
VERBS(X)
#undef X

struct given_option {
    const char *name;
    const char *value; /* "" for a switch */
};

/* A command line that fits its verb. */
struct verb_call {
    const struct verb *verb;
    char **operands;
    int operand_count;
    struct given_option *given; /* ends with {0} */
};

/* An option's value, or NULL. */
const char *call_option(const struct verb_call *call, const char *name);

/* The same for each use of an option that repeats, counted from 0. */
const char *call_option_at(const struct verb_call *call, const char *name, size_t index);

/*
 * For a verb with an `opener`: makes a call of the options after that many uses of it, up to the
 * next. The opener's value is its operand. Returns an exit status; the caller frees `part->given`.
 */
int call_part(const struct verb_call *call, size_t number, struct verb_call *part);

/* Says what is wrong with the command line, and returns the exit status for that. */
int call_misused(const struct verb_call *call, const char *format, ...) PRINTF_LIKE(2, 3);

/* For main. False if the verb is not to run: `status` then says how to exit. */
bool call_parse(struct verb_call *call, int count, char **arguments, int *status);
