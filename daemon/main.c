#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "daemon/base/log.h"
#include "daemon/base/redact.h"
#include "daemon/check.h"
#include "daemon/command_line.h"
#include "daemon/inspect/inspect.h"
#include "daemon/service.h"
#include "daemon/source/source.h"
#include "proto/release.h"

enum { OWN_MAPPING_FROM = 512 << 10, KEPT_FREE_HEAP = 2 << 20 };

static void prepare_process(void)
{
    /* A closed pipe or a file size limit then fails the write, and does not end the process. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    struct rlimit descriptors;
    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0) {
        descriptors.rlim_cur = descriptors.rlim_max;
        setrlimit(RLIMIT_NOFILE, &descriptors);
    }

    /* Left to itself, glibc raises this threshold to 32 MiB. Large buffers would then be copied as
     * they grow, on an event loop, and stay resident after they are freed. */
    mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_FROM);
    mallopt(M_TRIM_THRESHOLD, KEPT_FREE_HEAP);
}

/* Whether errors go to the log, rather than to someone who has typed the command. */
static bool logs_errors;

static void report(const struct error *err)
{
    struct error shown = *err;
    redact_error(&shown);
    if (logs_errors)
        log_event(LEVEL_ERROR, NULL, "%s", err->message);
    else
        fprintf(stderr, "lookupd: %s\n", shown.message);
}

static int fail(const struct error *err)
{
    report(err);
    return err->code == ERROR_BAD_CONFIG ? EXIT_USAGE : EXIT_FAILURE;
}

static void use_json_logs(bool json)
{
    logs_errors = json;
    log_use_json(json);
}

static bool run(const struct command_line *line, struct settings *settings, struct error *err)
{
    use_json_logs(settings->json_logs);
    prepare_process();
    if (line->command == COMMAND_SERVE)
        return service_run(&line->invocation, settings, err);
    if (line->loads && !check_by_loading(settings, err))
        return false;
    printf("ok: %zu table%s\n", settings->table_count, settings->table_count == 1 ? "" : "s");
    return true;
}

static int check_or_serve(const struct command_line *line)
{
    struct invocation invocation = line->invocation;
    struct error err;
    if (!sources_start(&err))
        return fail(&err);
    use_json_logs(invocation.log_format && !strcmp(invocation.log_format, "json"));
    invocation.report_earlier = report;
    struct settings *settings = settings_load(&invocation, &err);
    bool done = settings && run(line, settings, &err);
    settings_release(settings);
    sources_stop();
    return done ? EXIT_SUCCESS : fail(&err);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "inspect") == 0)
        return inspect_main(argc - 1, argv + 1);

    struct command_line line;
    struct error err;
    int status = EXIT_SUCCESS;
    if (!command_line_parse(&line, argc, argv, &err)) {
        status = fail(&err);
        fputs("Try 'lookupd --help'.\n", stderr);
    } else if (line.command == COMMAND_HELP) {
        fputs(command_line_help, stdout);
    } else if (line.command == COMMAND_VERSION) {
        puts("lookupd " LOOKUPD_RELEASE);
    } else {
        status = check_or_serve(&line);
    }
    command_line_free(&line);
    return status;
}
