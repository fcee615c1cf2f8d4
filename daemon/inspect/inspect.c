#include "daemon/inspect/inspect.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/base/machine.h"
#include "daemon/inspect/inspection.h"

enum { EXIT_USAGE = 2 };

static const char help[] =
    "Usage: lookupd inspect [OPTION]... FILE\n"
    "\n"
    "Reads a local file as the daemon would. Prints its format, rows and columns, the columns\n"
    "that could be its key, and a config that loads it.\n"
    "\n"
    "Each option stands for the table setting of that name:\n"
    "      --format FORMAT    json, csv or tsv (default: by extension, else by first byte)\n"
    "      --delimiter TEXT   what separates cells (default: found)\n"
    "      --encoding NAME    such as windows-1252 or UTF-16 (default: UTF-8)\n"
    "      --header A,B,...   the column names of a file that has none\n"
    "      --max-bad-rows N   malformed rows to skip\n"
    "      --no-quoting       a quote is plain text\n"
    "  -h, --help             show this and exit\n"
    "\n"
    "Example: lookupd inspect --encoding windows-1252 skus.csv\n";

static const struct option known_options[] = {
    {"format", required_argument, NULL, 'f'},
    {"delimiter", required_argument, NULL, 'd'},
    {"encoding", required_argument, NULL, 'e'},
    {"header", required_argument, NULL, 'c'},
    {"max-bad-rows", required_argument, NULL, 'b'},
    {"no-quoting", no_argument, NULL, 'q'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

static bool take_header(struct name_list *header, char *list, struct error *err)
{
    const char **names = realloc((void *)header->names, (strlen(list) + 1) * sizeof *names);
    if (!names)
        return error_no_memory(err);
    *header = (struct name_list){names, 0};
    while (list)
        names[header->count++] = strsep(&list, ",");
    return true;
}

static bool take_option(struct read_options *options, int code, const char *typed,
                        struct error *err)
{
    switch (code) {
    case 'f':
        options->format = optarg;
        return true;
    case 'd':
        options->delimiter = strcmp(optarg, "\\t") == 0 ? "\t" : optarg;
        return true;
    case 'e':
        options->encoding = optarg;
        return true;
    case 'c':
        return take_header(&options->header, optarg, err);
    case 'b':
        options->max_bad_rows = (uint64_t)strtoll(optarg, NULL, 10);
        return (*optarg && !optarg[strspn(optarg, "0123456789")]) ||
               error_set(err, ERROR_BAD_CONFIG, "--max-bad-rows needs a whole number");
    case 'q':
        options->quoting = false;
        return true;
    default:
        return error_set(err, ERROR_BAD_CONFIG, "%s %s", QUOTED(text_of(typed)),
                         code == ':' ? "needs a value" : "is no option");
    }
}

static int complain(const struct error *err)
{
    bool usage = err->code == ERROR_BAD_CONFIG;
    fprintf(stderr, "lookupd inspect: %s\n%s", err->message,
            usage ? "Try 'lookupd inspect --help'.\n" : "");
    return usage ? EXIT_USAGE : EXIT_FAILURE;
}

static bool print(struct text text, struct error *err)
{
    return (fwrite(text.data, 1, text.size, stdout) == text.size && fflush(stdout) == 0) ||
           error_set(err, ERROR_DISK, "cannot write: %s", strerror(errno));
}

static bool inspect(struct inspection *inspection, int argc, char **argv, struct error *err)
{
    optind = 0;
    for (int code; (code = getopt_long(argc, argv, ":h", known_options, NULL)) != -1;) {
        if (code == 'h')
            return print(text_of(help), err);
        if (!take_option(&inspection->options, code, argv[optind - 1], err))
            return false;
    }
    if (argc - optind != 1)
        return error_set(err, ERROR_BAD_CONFIG, "name one file");
    inspection->path = argv[optind];
    if (!inspection_run(inspection, err))
        return false;
    struct buffer report = {0};
    inspection_report(inspection, &report);
    bool printed = (!report.failed || error_no_memory(err)) && print(buffer_text(&report), err);
    buffer_free(&report);
    return printed;
}

int inspect_main(int argc, char **argv)
{
    struct inspection inspection = {.options = {.quoting = true}};
    struct error err;
    memory_set_limit(machine_memory_allowance());
    bool done = inspect(&inspection, argc, argv, &err);
    survey_free(&inspection.survey);
    free(inspection.full_path);
    free((void *)inspection.options.header.names);
    if (!done)
        return complain(&err);
    return inspection.trial.code == ERROR_NONE ? EXIT_SUCCESS : EXIT_FAILURE;
}
