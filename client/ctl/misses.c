#include "client/ctl/columns.h"
#include "client/ctl/remote.h"

/* A key is shown in quotes, since a stray space is a common reason for a miss. */
static void print_misses(const json_t *misses)
{
    struct text_columns columns = {0};
    columns_head(&columns, "COUNT KEY");
    size_t i;
    const json_t *miss;
    json_array_foreach(misses, i, miss)
    {
        const json_t *key = json_object_get(miss, "key");
        columns_add(&columns, "%lld", json_integer_value(json_object_get(miss, "count")));
        columns_add(&columns, "%s",
                    QUOTED(((struct text){json_string_value(key), json_string_length(key)})));
        columns_end_row(&columns);
    }
    columns_print(&columns);
}

static int list(struct ctl_remote *remote, const struct verb_call *call)
{
    remote_aim(remote, call->operands[0], "/misses");
    remote_add(remote, "limit", call_option(call, "limit"));
    return remote_list(remote, call, "misses", print_misses);
}

static const struct verb_option options[] = {
    {"limit", "N", .help = "only the N most missed"},
    OPTION_JSON,
    {0},
};

const struct verb verb_misses = {
    .name = "misses",
    .operands = "TABLE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "List the keys that were missed most often",
    .details = "It needs an admin token. Under heavy traffic the counts are estimates.",
    .example = "lookupctl misses advertisers --limit 20",
    .options = options,
    .reach = REACH_DAEMON,
    .run_on_daemon = list,
};
