#include "client/ctl/fleet.h"

static json_t *ask(struct ctl_remote *remote, const struct verb_call *call, void *context)
{
    (void)context;
    remote_aim(remote, call->operand_count ? call->operands[0] : NULL, "");
    if (call->operand_count)
        return fleet_ask_table(remote, "GET", NULL);
    json_t *answer = remote_json(remote, "GET", NULL);
    json_t *tables = json_incref(json_object_get(answer, "tables"));
    if (answer && !tables)
        complain("%s: the answer lists no tables", remote->url);
    json_decref(answer);
    return tables;
}

static int run(const struct verb_call *call)
{
    return fleet_run(call, &(struct fleet_task){.ask = ask});
}

const struct verb verb_status = {
    .name = "status",
    .operands = "[TABLE]",
    .max_operands = 1,
    .summary = "Show the tables' state, version and size",
    .details = "With several --url, exits 1 where the daemons serve different versions.",
    .example = "lookupctl status --url http://10.0.0.1:7070 --url http://10.0.0.2:7070",
    .options = (const struct verb_option[]){OPTION_JSON, {0}},
    .reach = REACH_FLEET,
    .run = run,
};
