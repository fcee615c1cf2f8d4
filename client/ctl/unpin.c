#include "client/ctl/fleet.h"

static json_t *ask(struct ctl_remote *remote, const struct verb_call *call, void *context)
{
    (void)context;
    remote_aim(remote, call->operands[0], "/pin");
    return fleet_ask_table(remote, "DELETE", NULL);
}

static int run(const struct verb_call *call)
{
    return fleet_run(call, &(struct fleet_task){.ask = ask});
}

const struct verb verb_unpin = {
    .name = "unpin",
    .operands = "TABLE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Follow the source again",
    .details = "Needs the admin token.",
    .example = "lookupctl unpin advertisers --token-file admin.token",
    .options = (const struct verb_option[]){OPTION_JSON, {0}},
    .reach = REACH_FLEET,
    .run = run,
};
