#include "daemon/check.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/base/redact.h"
#include "daemon/catalog/trial.h"

struct load_check {
    struct trial trial;
    size_t failures;
};

static atomic_bool interrupted;

/* The process ends only once the trial has removed its folder. */
static void interrupt(int signal)
{
    (void)signal;
    interrupted = true;
}

static bool is_wanted(struct trial *trial)
{
    (void)trial;
    return !interrupted;
}

static void print_result(struct trial *trial, const struct table_status *status,
                         const struct error *failure)
{
    const struct version *serving = status->versions.serving;
    if (failure) {
        struct error shown = *failure;
        redact_error(&shown);
        fprintf(stderr, "lookupd: table %s: %s\n", QUOTED(text_of(status->settings->name)),
                shown.message);
        CONTAINER_OF(trial, struct load_check, trial)->failures++;
        return;
    }
    printf("%s: %" PRIu64 " row%s, version %s\n", status->settings->name, serving->image->rows,
           serving->image->rows == 1 ? "" : "s", serving->id);
    fflush(stdout);
}

bool check_by_loading(struct settings *settings, struct error *err)
{
    const char *temporary = getenv("TMPDIR");
    struct load_check check = {.trial = {
                                   .settings = settings,
                                   .tables = settings->tables,
                                   .table_count = settings->table_count,
                                   .parent = temporary && *temporary ? temporary : "/tmp",
                                   .is_wanted = is_wanted,
                                   .see_result = print_result,
                               }};
    signal(SIGINT, interrupt);
    signal(SIGTERM, interrupt);
    memory_set_limit(settings->limits.memory);
    log_set_quiet(true);
    bool has_run = trial_run(&check.trial, err);
    log_set_quiet(false);
    return has_run &&
           (!check.failures ||
            error_set(err, ERROR_LOAD_FAILED, "%zu of %zu table%s did not load", check.failures,
                      settings->table_count, settings->table_count == 1 ? "" : "s"));
}
