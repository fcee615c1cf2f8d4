#include "client/ctl/remote.h"

static const char *version_at(const json_t *versions, size_t index)
{
    return member_string(json_array_get(versions, index), "version", NULL);
}

/* The version that was serving just before the latest period of `to`. */
static const char *version_before(const json_t *versions, const char *to)
{
    for (size_t i = 0; version_at(versions, i); i++)
        if (!strcmp(version_at(versions, i), to))
            return version_at(versions, i + 1);
    return NULL;
}

static int print_diff(struct ctl_remote *remote, const struct verb_call *call,
                      const json_t *versions)
{
    const char *table = call->operands[0];
    const char *from = call->operand_count > 1 ? call->operands[1] : call_option(call, "from");
    const char *to = call->operand_count > 2 ? call->operands[2] : call_option(call, "to");
    to = to ? to : version_at(versions, 0);
    if (!from && !(from = to ? version_before(versions, to) : NULL))
        return complain("%s has no earlier version to compare with", table);
    remote_aim(remote, table, "/diff");
    remote_add(remote, "from", from);
    remote_add(remote, "to", to);
    return remote_print(remote, "GET", NULL);
}

static int compare(struct ctl_remote *remote, const struct verb_call *call)
{
    if ((call->operand_count > 1 && call_option(call, "from")) ||
        (call->operand_count > 2 && call_option(call, "to")))
        return call_misused(call, "name each version once");
    remote_aim(remote, call->operands[0], "/versions");
    json_t *answer = remote_json(remote, "GET", NULL);
    int status =
        answer ? print_diff(remote, call, json_object_get(answer, "versions")) : EXIT_FAILED;
    json_decref(answer);
    return status;
}

static int run(const struct verb_call *call)
{
    return remote_run(call, compare);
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
    .run = run,
};
