#include "client/ctl/columns.h"
#include "client/ctl/remote.h"

static void print_versions(const json_t *versions)
{
    struct text_columns columns = {0};
    columns_head(&columns, "VERSION SERVED_FROM ROWS");
    size_t i;
    const json_t *entry;
    json_array_foreach(versions, i, entry)
    {
        columns_add(&columns, "%s", member_string(entry, "version", "-"));
        columns_add(&columns, "%s", member_string(entry, "served_from", "-"));
        columns_add(&columns, "%lld", json_integer_value(json_object_get(entry, "rows")));
        columns_end_row(&columns);
    }
    columns_print(&columns);
}

static int list(struct ctl_remote *remote, const struct verb_call *call)
{
    remote_aim(remote, call->operands[0], "/versions");
    return remote_list(remote, call, "versions", print_versions);
}

const struct verb verb_versions = {
    .name = "versions",
    .operands = "TABLE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "List the versions that were served, newest first",
    .example = "lookupctl versions advertisers",
    .options = (const struct verb_option[]){OPTION_JSON, {0}},
    .reach = REACH_DAEMON,
    .run_on_daemon = list,
};
