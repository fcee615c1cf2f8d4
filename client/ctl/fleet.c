#include "client/ctl/fleet.h"

#include "client/ctl/status_table.h"

json_t *fleet_ask_table(struct ctl_remote *remote, const char *method, const json_t *body)
{
    json_t *status = remote_json(remote, method, body);
    json_t *statuses = status ? json_pack("[o]", status) : NULL;
    output.failed |= status && !statuses;
    return statuses;
}

/* An object from each table's name to its version. */
static json_t *versions_of(const json_t *daemon)
{
    json_t *versions = json_object();
    size_t i;
    const json_t *table;
    json_array_foreach(json_object_get(daemon, "tables"), i, table)
    {
        json_t *version = json_string(member_string(table, "version", "no version"));
        output.failed |=
            json_object_set_new(versions, member_string(table, "name", ""), version) != 0;
    }
    return versions;
}

/* Reports the tables of `daemon` on which `other` differs, each once: `reported` has the names. */
static void compare(const json_t *daemon, const json_t *other, json_t *reported)
{
    json_t *others = versions_of(other);
    size_t i;
    const json_t *table;
    json_array_foreach(json_object_get(daemon, "tables"), i, table)
    {
        const char *name = member_string(table, "name", "");
        const char *mine = member_string(table, "version", "no version");
        const char *theirs = member_string(others, name, "no such table");
        if (!strcmp(mine, theirs) || json_object_get(reported, name))
            continue;
        complain("the daemons disagree on %s: %s has %s, %s has %s", name,
                 member_string(daemon, "url", ""), mine, member_string(other, "url", ""), theirs);
        output.failed |= json_object_set_new(reported, name, json_true()) != 0;
    }
    json_decref(others);
}

static bool all_agree(const json_t *daemons)
{
    json_t *reported = json_object();
    const json_t *first = NULL, *daemon;
    size_t i;
    json_array_foreach(daemons, i, daemon)
    {
        if (!json_is_array(json_object_get(daemon, "tables")))
            continue;
        if (first) {
            compare(first, daemon, reported);
            compare(daemon, first, reported);
        } else {
            first = daemon;
        }
    }
    bool agree = json_object_size(reported) == 0;
    json_decref(reported);
    return agree;
}

static bool has_table_error(const json_t *tables)
{
    size_t i;
    const json_t *table;
    json_array_foreach(tables, i, table)
    {
        if (json_is_object(json_object_get(table, "error")))
            return true;
    }
    return false;
}

/* Appends {"url", "tables"} to `daemons`; the tables are null if it failed. */
static int visit(const struct verb_call *call, const struct fleet_task *task, size_t index,
                 json_t *daemons)
{
    struct ctl_remote remote;
    int status = remote_open(&remote, call, index, &task->defaults);
    if (!status) {
        json_t *tables = task->ask(&remote, call, task->context);
        if (!tables || (task->fail_on_table_error && has_table_error(tables)))
            status = EXIT_FAILED;
        if (json_array_append_new(daemons,
                                  json_pack("{ssso?}", "url", remote.url, "tables", tables)))
            status = complain("cannot keep the answer of %s", remote.url);
    }
    remote_close(&remote);
    return status;
}

/* One daemon's answer has the shape of its route. */
static void print_as_json(const struct verb_call *call, json_t *daemons, bool agree)
{
    json_t *tables = json_object_get(json_array_get(daemons, 0), "tables"), *document;
    if (remote_count(call) > 1)
        document = json_pack("{sbsO}", "agree", agree, "daemons", daemons);
    else if (!json_is_array(tables))
        return;
    else if (call->operand_count)
        document = json_incref(json_array_get(tables, 0));
    else
        document = json_pack("{sO}", "tables", tables);
    print_json(document);
    json_decref(document);
}

int fleet_run(const struct verb_call *call, const struct fleet_task *task)
{
    json_t *daemons = json_array();
    int worst = EXIT_DONE;
    for (size_t i = 0; i < remote_count(call) && worst != EXIT_USAGE; i++) {
        int status = visit(call, task, i, daemons);
        worst = status > worst ? status : worst;
    }
    bool agree = all_agree(daemons);
    if (call_option(call, "json"))
        print_as_json(call, daemons, agree);
    else
        status_table_print(daemons);
    json_decref(daemons);
    return worst ? worst : agree ? EXIT_DONE : EXIT_FAILED;
}
