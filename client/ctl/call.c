/* A verb's command line, and its help. */
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "client/ctl/verb.h"

enum { MAX_OPTIONS = 32, FIRST_OPTION = 256, HELP_COLUMN = 24 };

static const struct verb_option connection_options[] = {
    {"url", "URL", .help = "http[s]://HOST:PORT or unix:PATH ($LOOKUP_URL, http://127.0.0.1:7070)"},
    {"token-file", "FILE", .help = "the file that holds the token ($LOOKUP_TOKEN holds it itself)"},
    {"ca-file", "FILE", .help = "the certificates to trust for https:// ($LOOKUP_CA_FILE)"},
    {"cert-file", "FILE", .help = "a client certificate ($LOOKUP_CERT_FILE)"},
    {"key-file", "FILE", .help = "that certificate's key ($LOOKUP_KEY_FILE)"},
    {"timeout", "SECONDS", .help = "how long the daemon may stay silent"},
    {"retry", "SECONDS", .help = "how long to wait for a daemon that is loading or restarting"},
};

/* Fills in the verb's own options, then the shared ones. Returns their number. */
static size_t list_options(const struct verb *verb, struct verb_option options[MAX_OPTIONS])
{
    size_t count = 0;
    for (; verb->options && verb->options[count].name; count++)
        options[count] = verb->options[count];
    memcpy(options + count, connection_options, sizeof connection_options);
    options[count].repeats = verb->reach == REACH_FLEET;
    return count + COUNT_OF(connection_options);
}

static void print_help(const struct verb *verb)
{
    struct verb_option options[MAX_OPTIONS];
    size_t count = list_options(verb, options);
    if (verb->reach == REACH_NONE)
        count -= COUNT_OF(connection_options);

    buffer_printf(&output, "Usage: lookupctl %s [OPTION...] %s\n\n%s.\n", verb->name,
                  verb->operands, verb->summary);
    if (verb->details)
        buffer_printf(&output, "%s\n", verb->details);
    buffer_append_string(&output, count ? "\nOptions:\n" : "");
    for (const struct verb_option *option = options; option < options + count; option++)
        buffer_printf(&output, "  --%s %-*s %s%s%s\n", option->name,
                      HELP_COLUMN - 6 - (int)strlen(option->name),
                      option->argument ? option->argument : "", option->help,
                      option->required ? "; required" : "", option->repeats ? "; repeatable" : "");
    buffer_printf(&output, "\nExample:\n  %s\n", verb->example);
}

const char *call_option_at(const struct verb_call *call, const char *name, size_t index)
{
    for (const struct given_option *given = call->given; given->name; given++)
        if (!strcmp(given->name, name) && index-- == 0)
            return given->value;
    return NULL;
}

const char *call_option(const struct verb_call *call, const char *name)
{
    return call_option_at(call, name, 0);
}

int call_misused(const struct verb_call *call, const char *format, ...)
{
    char problem[ERROR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    complain("%s; see lookupctl %s --help", problem, call->verb->name);
    return call->verb->usage_status ? call->verb->usage_status : EXIT_USAGE;
}

static int check_options(const struct verb_call *call, const struct verb_option *options,
                         size_t count)
{
    for (const struct verb_option *option = options; option < options + count; option++) {
        if (option->required && !call_option(call, option->name))
            return call_misused(call, "%s needs --%s", call->verb->name, option->name);
        if (!option->repeats && call_option_at(call, option->name, 1))
            return call_misused(call, "%s takes --%s only once", call->verb->name, option->name);
    }
    return EXIT_DONE;
}

static int check_call(const struct verb_call *call, const struct verb_option *options, size_t count)
{
    const struct verb *verb = call->verb;
    if (call->operand_count < verb->min_operands)
        return call_misused(call, "%s takes %s", verb->name, verb->operands);
    if (call->operand_count > verb->max_operands)
        return call_misused(call, "%s is one argument too many",
                            QUOTED(text_of(call->operands[verb->max_operands])));
    /* The options of each part are checked by call_part. */
    size_t first = verb->opener ? count - COUNT_OF(connection_options) : 0;
    return check_options(call, options + first, count - first);
}

int call_part(const struct verb_call *call, size_t number, struct verb_call *part)
{
    const char *opener = call->verb->opener;
    *part = *call;
    struct given_option *first = call->given;
    for (; number; first++) {
        if (!strcmp(first->name, opener) && !--number) {
            part->operands = (char **)&first->value;
            part->operand_count = 1;
        }
    }
    size_t count = 0;
    while (first[count].name && strcmp(first[count].name, opener) != 0)
        count++;
    if (!(part->given = calloc(count + 1, sizeof *first)))
        return complain("out of memory");
    memcpy(part->given, first, count * sizeof *first);
    struct verb_option options[MAX_OPTIONS];
    return check_options(part, options, list_options(call->verb, options));
}

static int refuse_option(const struct verb_call *call, bool lacks_value, const char *argument)
{
    if (lacks_value)
        return call_misused(call, "%s needs a value", argument);
    if (optopt > 0 && optopt < FIRST_OPTION)
        return call_misused(call, "unknown option -%c (put -- before operands that start with -)",
                            optopt);
    return call_misused(call, "unknown option %s", argument);
}

bool call_parse(struct verb_call *call, int count, char **arguments, int *status)
{
    struct verb_option options[MAX_OPTIONS];
    size_t option_count = list_options(call->verb, options);
    struct option known[MAX_OPTIONS + 2] = {{"help", no_argument, NULL, 'h'}};
    for (size_t i = 0; i < option_count; i++)
        known[i + 1] = (struct option){options[i].name, options[i].argument != NULL, NULL,
                                       FIRST_OPTION + (int)i};

    call->given = calloc((size_t)count, sizeof *call->given);
    if (!call->given) {
        *status = complain("out of memory");
        return false;
    }
    struct given_option *next = call->given;
    for (int found; (found = getopt_long(count, arguments, ":h", known, NULL)) != -1;) {
        if (found == 'h') {
            print_help(call->verb);
            *status = EXIT_DONE;
            return false;
        }
        if (found < FIRST_OPTION) {
            *status = refuse_option(call, found == ':', arguments[optind - 1]);
            return false;
        }
        *next++ = (struct given_option){options[found - FIRST_OPTION].name, optarg ? optarg : ""};
    }
    call->operands = arguments + optind;
    call->operand_count = count - optind;
    *status = check_call(call, options, option_count);
    return *status == EXIT_DONE;
}
