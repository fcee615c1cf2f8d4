#include "client/ctl/fleet.h"

/* `context` is the body, made for the first daemon that answers so that all get one version. */
static json_t *ask(struct ctl_remote *remote, const struct verb_call *call, void *context)
{
    json_t **body = context;
    if (!*body) {
        struct lookup_query serving = {.table = call->operands[0]};
        const char *version =
            call->operand_count > 1 ? call->operands[1] : call_option(call, "version");
        if (!version && lookup_pin(remote->client, &serving)) {
            remote_failed(remote);
            return NULL;
        }
        *body = json_pack("{ss}", "version", version ? version : serving.version);
        if (!*body) {
            complain("that is no version id");
            return NULL;
        }
    }
    remote_aim(remote, call->operands[0], "/pin");
    return fleet_ask_table(remote, "PUT", *body);
}

static int run(const struct verb_call *call)
{
    if (call->operand_count > 1 && call_option(call, "version"))
        return call_misused(call, "name the version once");
    json_t *body = NULL;
    int status = fleet_run(call, &(struct fleet_task){.ask = ask, .context = &body});
    json_decref(body);
    return status;
}

const struct verb verb_pin = {
    .name = "pin",
    .operands = "TABLE [VERSION]",
    .min_operands = 1,
    .max_operands = 2,
    .summary = "Serve one version until unpinned",
    .details = "Without a version, the one that the first daemon serves. Needs the admin token.",
    .example = "lookupctl pin advertisers 9f3c2a71d04be865 --token-file admin.token",
    .options = (const struct verb_option[]){OPTION_VERSION, OPTION_JSON, {0}},
    .reach = REACH_FLEET,
    .run = run,
};
