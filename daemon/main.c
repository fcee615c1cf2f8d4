#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "daemon/base/log.h"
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

static int fail(const struct error *err, bool json_logs)
{
    if (json_logs)
        log_event(LEVEL_ERROR, NULL, "%s", err->message);
    else
        fprintf(stderr, "lookupd: %s\n", err->message);
    return err->code == ERROR_BAD_CONFIG ? EXIT_USAGE : EXIT_FAILURE;
}

static int check_or_serve(const struct command_line *line)
{
    const struct invocation *invocation = &line->invocation;
    struct error err;
    if (!sources_start(&err))
        return fail(&err, false);
    struct settings *settings = settings_load(invocation, &err);
    bool json_logs = settings ? settings->json_logs
                              : invocation->log_format && !strcmp(invocation->log_format, "json");
    log_use_json(json_logs);
    bool done = settings != NULL;
    if (done && line->command == COMMAND_CHECK) {
        printf("ok: %zu table%s\n", settings->table_count, settings->table_count == 1 ? "" : "s");
    } else if (done) {
        prepare_process();
        done = service_run(invocation, settings, &err);
    }
    settings_release(settings);
    sources_stop();
    return done ? EXIT_SUCCESS : fail(&err, json_logs);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "inspect") == 0)
        return inspect_main(argc - 1, argv + 1);

    struct command_line line;
    struct error err;
    int status = EXIT_SUCCESS;
    if (!command_line_parse(&line, argc, argv, &err)) {
        status = fail(&err, false);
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
