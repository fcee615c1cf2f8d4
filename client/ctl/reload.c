#include "client/ctl/fleet.h"

static json_t *ask(struct ctl_remote *remote, const struct verb_call *call, void *context)
{
    (void)context;
    remote_aim(remote, call->operands[0], "/reload");
    remote_add(remote, "force", call_option(call, "force") ? "true" : NULL);
    remote_add(remote, "version", call_option(call, "version"));
    remote_add(remote, "clean", call_option(call, "clean") ? "true" : NULL);
    return fleet_ask_table(remote, "POST", NULL);
}

static int run(const struct verb_call *call)
{
    /* The daemon sends nothing until the load ends, so no timeout applies by default. */
    struct fleet_task task = {.ask = ask, .defaults.timeout_ms = -1, .fail_on_table_error = true};
    return fleet_run(call, &task);
}

static const struct verb_option options[] = {
    {"force", .help = "accept a version that was held back"},
    {"version", "VERSION", .help = "with --force: accept only this one"},
    {"clean", .help = "rebuild from scratch; a segment table gets new integer keys"},
    OPTION_JSON,
    {0},
};

const struct verb verb_reload = {
    .name = "reload",
    .operands = "TABLE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Poll the source now, and wait for the result",
    .details = "Exits 1 if the table has an error afterwards. Needs the admin token.",
    .example = "lookupctl reload advertisers --force --token-file admin.token",
    .options = options,
    .reach = REACH_FLEET,
    .run = run,
};
