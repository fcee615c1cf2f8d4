#include "client/ctl/remote.h"

static int compare(struct ctl_remote *remote, const struct verb_call *call)
{
    const char *from = call_option(call, "from");
    const char *to = call_option(call, "to");
    if ((call->operand_count > 1 && from) || (call->operand_count > 2 && to))
        return call_misused(call, "name each version once");
    remote_aim(remote, call->operands[0], "/diff");
    remote_add(remote, "from", call->operand_count > 1 ? call->operands[1] : from);
    remote_add(remote, "to", call->operand_count > 2 ? call->operands[2] : to);
    return remote_print(remote, "GET", NULL);
}

static const struct verb_option options[] = {
    {"from", "VERSION", .help = "the older version (the one served before --to)"},
    {"to", "VERSION", .help = "the newer version (the serving one)"},
    {0},
};

const struct verb verb_diff = {
    .name = "diff",
    .operands = "TABLE [FROM [TO]]",
    .min_operands = 1,
    .max_operands = 3,
    .summary = "Print the keys that differ between two versions, as JSON lines",
    .example = "lookupctl diff advertisers | lookupctl count --by change",
    .options = options,
    .reach = REACH_DAEMON,
    .run_on_daemon = compare,
};
